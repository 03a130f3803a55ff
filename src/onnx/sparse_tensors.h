#pragma once

#include "onnx/call.h"

// A sparse initializer is a weight that holds only its values, and a node that spreads them over their places.
// A product reads the values through that node, so the dense tensor is made only if another operator needs it.
namespace burnish::importer {

/// Binds the weight that holds the values, and adds a Constant node that takes them as an input and gives `name`.
/// `indices` is a place in row-major order for each value, or a row of coordinates. Rejects those that do not fit.
void add_sparse_weight(GraphDef& graph, const std::string& name, size_t weight, const Shape& values, const Shape& shape,
                       const Array& indices);

/// The result of such a node.
ir::Value spread_values(const Call& n);

/// `ir::matmul`, but an operand that was spread from sparse values is multiplied as it is stored.
ir::Value product_of(const ir::Value& a, const ir::Value& b);

}  // namespace burnish::importer
