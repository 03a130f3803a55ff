#pragma once

#include "backend/cpu/product.h"
#include "graph/convolution.h"

// The convolution algorithms. Their operands are dense, except that constant filters may have any layout.
namespace burnish::cpu {

using Direction = ir::Convolution::Direction;

/// These give null for a convolution that they do not suit.
KernelPtr make_depthwise_convolution(const KernelRequest& request, const ir::Convolution& op);
KernelPtr make_winograd_convolution(const KernelRequest& request, const ir::Convolution& op);

KernelPtr make_direct_convolution(const KernelRequest& request, const ir::Convolution& op, Bf16Unit unit);

inline bool has_constant_filters(const KernelRequest& request, const ir::Convolution& op) {
  return op.direction != Direction::ToWeights && request.inputs[1].constant;
}

inline int threads_for_convolution(const KernelRequest& request, const ir::ConvGeometry& geometry) {
  return threads_for_product(request, element_count(geometry.y) * (element_count(geometry.w) / geometry.w.back()));
}

}  // namespace burnish::cpu
