#pragma once

#include "graph/node.h"

namespace burnish::importer {

/// ONNX's Cast. With `saturate`, what is too large for an 8-bit float becomes its largest value.
ir::Value cast(const ir::Value& x, DType dtype, bool saturate);

/// The same bits under another dtype of the same width.
ir::Value bit_cast(const ir::Value& x, DType dtype);

}  // namespace burnish::importer
