#pragma once

#include "graph/node.h"

namespace burnish::cuda {

/// y = softmax(scale q keys + mask) v, and the gradients that the graph has of it. `keys` is transposed. Nothing else
/// reads the scores, the weights or their gradients. Their gradient is `dkeys` in their shape, or `dk` transposed back.
struct FoundAttention {
  ir::NodePtr softmax;  // or the composite that has it
  bool is_guarded = false;
  ir::Value q, keys, v, mask, y;
  double scale = 1;
  ir::Value dy, dq, dkeys, dk, dv;
};

/// The composites, where a backward one has no `y`, and what was differentiated while it was spelled out.
std::vector<FoundAttention> find_attention(const ir::Values& outputs);

/// For a float32 product with a number, or a quotient by one: the other operand, and the factor.
std::optional<std::pair<ir::Value, double>> as_scaling(const ir::Value& x);

}  // namespace burnish::cuda
