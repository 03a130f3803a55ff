#pragma once

#include "graph/node.h"

// Quantised operators compute with floats that hold whole numbers. Where one's integers only become floats again, these
// two let the floats through, so the graph stays on the tuned float32 kernels.
namespace burnish::importer {

/// The sum of floats that hold whole numbers within the range of the integer `dtype`, as that dtype.
ir::Value whole_numbers(const ir::Values& terms, DType dtype);

/// convert(x, float32).
ir::Value as_float(const ir::Value& x);

}  // namespace burnish::importer
