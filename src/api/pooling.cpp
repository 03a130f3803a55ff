#include "burnish/pooling.h"

#include <cmath>

#include "api/access.h"
#include "api/spatial.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "ops/channels_first.h"
#include "ops/norms.h"
#include "ops/pool_geometry.h"
#include "ops/resampling.h"
#include "ops/vectors.h"

namespace burnish {
namespace {

using api::value_of;
using ir::Value;
using ir::Window;

Window declared_window(const PoolOptions& options) {
  return api::window_of(options.size, options.strides.empty() ? options.size : options.strides, options.padding,
                        options.dilations);
}

// `pool` gets the channels-first batch and the window, and gives a channels-last result.
Tensor pooled(const Tensor& x, const PoolOptions& options,
              const std::function<Value(const Value&, const Window&)>& pool) {
  const Window declared = declared_window(options);
  return api::with_batch(x, declared.rank(), [&](const Value& batch) {
    return ir::to_channels_first(pool(batch, options.ceil_mode ? ir::with_partial_windows(declared, batch) : declared));
  });
}

Value window_sums(const Value& batch, const Window& window) {
  return ir::sum_pool(ir::to_channels_last(batch), window);
}

Tensor adaptive(const Tensor& x, const Shape& lengths, Value (*along)(const Value&, int64_t, int64_t)) {
  return api::with_batch(x, std::ssize(lengths), [&](Value batch) {
    for (int64_t axis = 0; axis < std::ssize(lengths); ++axis) batch = along(batch, axis + 2, lengths[axis]);
    return batch;
  });
}

void require_order(double p) {
  if (!(p > 0) || std::isinf(p)) reject("the order of a norm must be positive and finite, not {}", p);
}

}  // namespace

Tensor max_pool(const Tensor& x, const PoolOptions& options) {
  return pooled(x, options, [](const Value& batch, const Window& window) {
    return ir::max_pool(ir::to_channels_last(batch), window).values;
  });
}

Tensor max_pool_indices(const Tensor& x, const PoolOptions& options) {
  return pooled(x, options, [](const Value& batch, const Window& window) {
    const Value taps = ir::max_pool(ir::to_channels_last(batch), window).taps;
    const auto plane = static_cast<double>(element_count(batch.shape(), 2, batch.rank()));
    return ir::map(ir::Fn::Rem, {ir::tap_positions(taps, window, batch, false), plane});
  });
}

Tensor max_unpool(const Tensor& x, const Tensor& indices, const Shape& plane) {
  ir::require_shape(value_of(indices), x.shape(), "the indices");
  return api::with_batch(x, std::ssize(plane), [&](const Value& batch) {
    Shape shape{batch.dim(0), batch.dim(1)};
    const int64_t planes = element_count(shape);
    shape.insert(shape.end(), plane.begin(), plane.end());
    const Value within = ir::reshape(value_of(indices), {planes, element_count(batch.shape(), 2, batch.rank())});
    const Value places = ir::flat_positions({planes, element_count(plane)}, within, 1);
    const Value empty = ir::zeros({batch.dtype(), {element_count(shape)}});
    return ir::reshape(ir::replace_rows(empty, ir::reshape(places, {x.size()}), ir::reshape(batch, {x.size()})), shape);
  });
}

Tensor average_pool(const Tensor& x, const PoolOptions& options, bool counts_padding) {
  return pooled(x, options, [&](const Value& batch, const Window& window) {
    const Value sums = window_sums(batch, window);
    return sums / ir::tap_counts(sums, declared_window(options), batch, counts_padding);
  });
}

Tensor lp_pool(const Tensor& x, const PoolOptions& options, double p) {
  require_order(p);
  return pooled(x, options, [&](const Value& batch, const Window& window) {
    return ir::norm_root(window_sums(ir::magnitude_power(batch, p), window), p);
  });
}

Tensor feature_lp_pool(const Tensor& x, int64_t axis, int64_t size, int64_t stride, double p) {
  require_order(p);
  axis = normalize_axis(axis, x.rank());
  const int64_t count = api::window_of({size}, {stride}, {}, {}).output_shape({1, x.shape()[axis], 1})[1];
  const Value windows = ir::windows_along(ir::magnitude_power(value_of(x), p), axis, count, size, stride, 1);
  return api::tensor_of(ir::norm_root(ir::sum(windows, {axis + 1}), p));
}

Tensor subsampling(const Tensor& x, const Tensor& weight, const Tensor& bias, const PoolOptions& options) {
  return pooled(x, options, [&](const Value& batch, const Window& window) {
    ir::require_shape(value_of(weight), {batch.dim(1)}, "the weight");
    ir::require_shape(value_of(bias), {batch.dim(1)}, "the bias");
    return window_sums(batch, window) * value_of(weight) + value_of(bias);
  });
}

Tensor adaptive_max_pool(const Tensor& x, const Shape& lengths) { return adaptive(x, lengths, ir::adaptive_max); }
Tensor adaptive_average_pool(const Tensor& x, const Shape& lengths) { return adaptive(x, lengths, ir::adaptive_mean); }

Tensor fractional_max_pool(const Tensor& x, const Shape& size, const Shape& lengths, const Tensor& offsets) {
  const int64_t rank = std::ssize(size);
  if (std::ssize(lengths) != rank || offsets.rank() == 0 || offsets.shape().back() != rank) {
    reject("the size {}, the lengths {} and the last axis of the offsets {} need an entry for each spatial axis",
           to_string(size), to_string(lengths), to_string(offsets.shape()));
  }
  return api::with_batch(x, rank, [&](Value batch) {
    const Value all = ir::broadcast_to(value_of(offsets), {batch.dim(0), batch.dim(1), rank});
    Shape planes{batch.dim(0), batch.dim(1)};
    planes.resize(batch.rank(), 1);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Value offset = ir::reshape(ir::slice(all, 2, axis, 1), planes);
      batch = ir::fractional_max(batch, axis + 2, size[axis], lengths[axis], offset);
    }
    return batch;
  });
}

}  // namespace burnish
