#pragma once

#include "backend/cuda/device_ops.h"
#include "core/layout.h"

// This back end's passes, in their order.
namespace burnish::cuda {

/// Computes in float32 what a composite's decomposition has left in 16 bits.
ir::Values widen_decomposed_halves(const ir::Values& outputs);

/// Says whether cuDNN takes a call. `origin` names the node.
using AttentionOffer = std::function<bool(const AttentionCall& call, std::string_view origin)>;

/// Turns attention and its gradient into LibraryAttention.
ir::Values choose_attention(const ir::Values& outputs, const AttentionOffer& is_taken);

/// Turns frozen weights that are dequantised into Unpack, so that only their packed form stays on the GPU.
ir::Values keep_weights_packed(const ir::Values& outputs);

/// Turns pointwise convolutions into products, and other float32 ones, but for depthwise, into LibraryConvolution.
ir::Values choose_convolutions(const ir::Values& outputs);

/// Joins maps that feed each other into one with several results. Then joins those that run the same program and feed
/// only the graph's outputs, as an optimizer's do.
ir::Values group_maps(const ir::Values& outputs);

/// Gives products bfloat16 operands, and stores the activations between them in bfloat16. docs/cuda.md has the rules.
ir::Values store_in_bfloat16(const ir::Values& outputs);

/// Where a value's elements lie within the nearest value behind it that has memory of its own.
struct Placement {
  ir::Value base;
  Layout layout;
};
Placement placement_of(const ir::Value& value);

}  // namespace burnish::cuda
