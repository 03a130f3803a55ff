#pragma once

#include "graph/node.h"

namespace burnish::cuda {

/// y = weights v, where weights = softmax(scale q keys + mask), and the gradients that the graph has of it.
/// `keys` is transposed. Nothing else reads the scores, the weights or their gradients.
struct SpelledAttention {
  ir::Value q, keys, v, mask, weights, y;
  double scale = 1;
  ir::Value dy, dq, dkeys, dv;
};
std::vector<SpelledAttention> find_attention(const ir::Values& outputs);

/// For a float32 product with a number, or a quotient by one: the other operand, and the factor.
std::optional<std::pair<ir::Value, double>> as_scaling(const ir::Value& x);

}  // namespace burnish::cuda
