#pragma once

#include <functional>
#include <string>

#include "graph/node.h"

namespace burnish::importer {

/// Fills outputs, which start as zeros, from inputs.
using Procedure = std::function<void(const Arrays& inputs, const Arrays& outputs)>;

/// A node that runs plain host code and has no derivative: for searching and sorting that no primitives express.
/// Where a result's length depends on the data, it gives the longest possible and a count, so only that is guarded.
ir::Values run_procedure(std::string name, const ir::Values& inputs, Types results, Procedure procedure);

}  // namespace burnish::importer
