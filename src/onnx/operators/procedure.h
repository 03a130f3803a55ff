#pragma once

#include <functional>

#include "graph/node.h"

namespace burnish::importer {

/// Fills outputs, which start as zeros or empty strings, from inputs.
using Procedure = std::function<void(const Arrays& inputs, const Arrays& outputs)>;

/// A node that runs plain host code and has no derivative: for searching and sorting that no primitives express.
/// Where a result's length depends on the data, it gives the longest possible and a count, so only that is guarded.
ir::Values run_procedure(std::string name, const ir::Values& inputs, Types results, Procedure procedure);

/// The same for one result, each of whose rows comes from that row of the inputs alone.
ir::Value run_on_rows(std::string name, const ir::Values& inputs, Type result, Procedure procedure);

/// Fills element `i` of the output from that of each input.
using ElementProcedure = std::function<void(const Arrays& inputs, const Array& output, int64_t i)>;

/// The inputs are broadcast together.
ir::Value run_on_elements(std::string name, ir::Values inputs, DType result, ElementProcedure procedure);

}  // namespace burnish::importer
