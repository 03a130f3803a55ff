#pragma once

#include "burnish/tensor.h"

// Unless said otherwise, x is [batch, channels, spatial...] or one sample with no batch axis, and a shape given beside
// it has a length for each spatial axis.
namespace burnish {

/// After `size`, a list has an entry for each spatial axis, one for all of them, or none for the default.
struct PoolOptions {
  Shape size;
  Axes strides;  // by default the size
  Axes padding;  // on both sides
  Axes dilations;

  /// Keep a last, partial window, unless it would start in the padding.
  bool ceil_mode = false;
};

BURNISH_API Tensor max_pool(const Tensor& x, const PoolOptions& options);

/// The int64 position of each maximum within its channel's flattened plane.
BURNISH_API Tensor max_pool_indices(const Tensor& x, const PoolOptions& options);

/// Planes of zeros, with each element of x at its index.
BURNISH_API Tensor max_unpool(const Tensor& x, const Tensor& indices, const Shape& plane);

/// By default the padding counts towards the average, as in PyTorch and not as in ONNX.
BURNISH_API Tensor average_pool(const Tensor& x, const PoolOptions& options, bool counts_padding = true);

/// The p-norm of each window.
BURNISH_API Tensor lp_pool(const Tensor& x, const PoolOptions& options, double p = 2);

/// The p-norm of each window of `size` along one axis of any tensor.
BURNISH_API Tensor feature_lp_pool(const Tensor& x, int64_t axis, int64_t size, int64_t stride, double p = 2);

/// weight * the sum of each window + bias, where weight and bias are [channels].
BURNISH_API Tensor subsampling(const Tensor& x, const Tensor& weight, const Tensor& bias, const PoolOptions& options);

/// Window i of an axis spans floor(i * in / out) up to ceil((i + 1) * in / out).
BURNISH_API Tensor adaptive_max_pool(const Tensor& x, const Shape& lengths);
BURNISH_API Tensor adaptive_average_pool(const Tensor& x, const Shape& lengths);

/// Window i starts at floor((i + u) * a) - floor(u * a), where a = (in - size) / (out - 1), and the last at in - size.
/// `offsets` holds u, from 0 to 1, for each spatial axis: it is [axes], or [batch, channels, axes].
BURNISH_API Tensor fractional_max_pool(const Tensor& x, const Shape& size, const Shape& lengths, const Tensor& offsets);

}  // namespace burnish
