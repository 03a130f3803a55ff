#include "burnish/convolutions.h"

#include "api/access.h"
#include "api/spatial.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "ops/channels_first.h"
#include "ops/resampling.h"
#include "ops/vectors.h"

namespace burnish {
namespace {

using api::value_of;
using ir::Value;

// Over the last `rank` axes of the filters.
ir::Window window_for(const Tensor& filters, int64_t rank, const ConvolutionOptions& options) {
  if (rank < 1) reject("the filters {} have no spatial axes", to_string(filters.shape()));
  return api::window_of({filters.shape().end() - rank, filters.shape().end()}, options.strides, options.padding,
                        options.dilations);
}

Value with_bias(const Value& y, const std::optional<Tensor>& bias, const Shape& shape) {
  if (!bias) return y;
  ir::require_shape(value_of(bias), shape, "the bias");
  return y + value_of(bias);
}

// [batch, in, spatial...] -> [positions..., batch, in, window...]
Value patches_of(const Value& x, const ir::Window& window, const Shape& positions) {
  Axes padding{0, 0};
  padding.insert(padding.end(), window.pad_before.begin(), window.pad_before.end());
  Value patches = ir::pad(x, padding, padding);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t place = 2 + 2 * axis;
    patches = ir::windows_along(patches, place, positions[axis], window.size[axis], window.strides[axis],
                                window.dilations[axis]);
    patches = ir::move_axis(patches, place, axis);
  }
  return patches;
}

}  // namespace

Tensor convolution(const Tensor& x, const Tensor& filters, const std::optional<Tensor>& bias,
                   const ConvolutionOptions& options) {
  const ir::Window window = window_for(filters, filters.rank() - 2, options);
  return api::with_batch(x, window.rank(), [&](const Value& batch) {
    return ir::convolution_channels_first(batch, value_of(filters), value_of(bias), window, options.groups);
  });
}

Tensor transposed_convolution(const Tensor& x, const Tensor& filters, const std::optional<Tensor>& bias,
                              const ConvolutionOptions& options, const Axes& output_padding) {
  const ir::Window window = window_for(filters, filters.rank() - 2, options);
  const Axes extra = api::per_axis(output_padding, window.rank(), 0, "output pads");
  return api::with_batch(x, window.rank(), [&](const Value& batch) {
    Shape shape{batch.dim(0)};
    for (int64_t axis = 0; axis < window.rank(); ++axis) {
      if (extra[axis] < 0 || extra[axis] >= window.strides[axis]) {
        reject("the output pads {} must be from zero to less than the strides", to_string(extra));
      }
      shape.push_back((batch.dim(axis + 2) - 1) * window.strides[axis] + window.extent(axis) -
                      2 * window.pad_before[axis] + extra[axis]);
    }
    shape.push_back(element_count({filters.shape()[1], options.groups}));
    const Value y = ir::transposed_convolution(
        ir::to_channels_last(batch), ir::filters_to_channels_last(value_of(filters)), shape, window, options.groups);
    return ir::to_channels_first(with_bias(y, bias, {shape.back()}));
  });
}

Tensor local_convolution(const Tensor& x, const Tensor& filters, const std::optional<Tensor>& bias,
                         const ConvolutionOptions& options) {
  if (options.groups != 1) reject("a local convolution has one group, not {}", options.groups);
  const ir::Window window = window_for(filters, filters.rank() / 2 - 1, options);
  return api::with_batch(x, window.rank(), [&](const Value& batch) {
    const Shape pooled = window.output_shape(ir::to_channels_last(batch).shape());
    const Shape positions(pooled.begin() + 1, pooled.end() - 1);
    const int64_t out = filters.shape()[window.rank()];
    Shape shape = positions;
    shape.insert(shape.end(), {out, batch.dim(1)});
    shape.insert(shape.end(), window.size.begin(), window.size.end());
    ir::require_shape(value_of(filters), shape, "the filters");

    const int64_t places = element_count(positions);
    const int64_t patch = batch.dim(1) * window.taps();
    const Value y = ir::matmul(ir::reshape(patches_of(batch, window, positions), {places, batch.dim(0), patch}),
                               ir::matrix_transpose(ir::reshape(value_of(filters), {places, out, patch})));
    shape = {batch.dim(0), out};
    shape.insert(shape.end(), positions.begin(), positions.end());
    return with_bias(ir::reshape(ir::move_axis(y, 0, -1), shape), bias, {shape.begin() + 1, shape.end()});
  });
}

}  // namespace burnish
