#pragma once

#include "graph/node.h"

// Quantised operators compute with floats that hold whole numbers. Where one's integers only become floats again, these
// two let the floats through, so the graph keeps its derivatives. The compiler finds the integers again.
namespace burnish::importer {

/// Floats that hold whole numbers within the range of the integer `dtype`, as that dtype. Where float32 may be too
/// short for them, the pieces are exact and add up to them.
ir::Value whole_numbers(const ir::Value& floats, DType dtype, ir::Values pieces = {});

/// convert(x, float32).
ir::Value as_float(const ir::Value& x);

}  // namespace burnish::importer
