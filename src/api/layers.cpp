#include "burnish/layers.h"

#include "api/access.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "ops/channels_first.h"
#include "ops/layer_norm.h"
#include "ops/norms.h"
#include "ops/padding.h"
#include "ops/resampling.h"
#include "ops/vectors.h"

namespace burnish {
namespace {

using api::tensor_of;
using api::value_of;
using ir::Value;

Value matrix(const Tensor& tensor, std::string_view what) {
  if (tensor.rank() != 2) reject("{} must be a matrix, not {}", what, to_string(tensor.shape()));
  return value_of(tensor);
}

Value shaped(const Tensor& tensor, const Shape& shape, std::string_view what) {
  ir::require_shape(value_of(tensor), shape, what);
  return value_of(tensor);
}

Tensor with_bias(const Value& y, const std::optional<Tensor>& bias) {
  return tensor_of(bias ? y + shaped(*bias, {y.dim(-1)}, "the bias") : y);
}

Value with_channels(const Tensor& x) {
  if (x.rank() < 2 || !is_float(x.dtype())) {
    reject("expected floating-point numbers with a batch and channels, not {}", to_string(Type{x.dtype(), x.shape()}));
  }
  return value_of(x);
}

// The first of the last `count` axes.
int64_t first_of_last(const Tensor& x, size_t count) {
  if (count > x.shape().size()) reject("{} does not have {} axes", to_string(x.shape()), count);
  return x.rank() - static_cast<int64_t>(count);
}

}  // namespace

Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  return with_bias(ir::matmul(value_of(x), ir::matrix_transpose(matrix(weight, "the weight"))), bias);
}

Tensor sparse_linear(const Tensor& indices, const Tensor& values, const Tensor& weight,
                     const std::optional<Tensor>& bias) {
  const Value rows = ir::gather(matrix(weight, "the weight"), value_of(indices), 0);
  return with_bias(ir::sum(rows * ir::expand_dims(shaped(values, indices.shape(), "the values"), -1), {-2}), bias);
}

std::pair<Tensor, Tensor> index_linear(const Tensor& indices, const Tensor& values, const Tensor& largest,
                                       const Tensor& weight, const std::optional<Tensor>& bias) {
  const int64_t features = matrix(weight, "the weight").dim(0);
  const Value given = shaped(values, indices.shape(), "the values");
  const Value in_batch = ir::scatter(ir::Fn::Max, ir::abs(given), value_of(indices), 0, features);
  const Value updated = ir::stop_gradient(ir::maximum(shaped(largest, {features}, "the largest values"), in_batch));
  const Value divisors = ir::gather(updated, value_of(indices), 0);
  const Value scaled = given / ir::select(ir::equal(divisors, 0), 1, divisors);
  return {sparse_linear(indices, tensor_of(scaled), weight, bias), tensor_of(updated)};
}

Tensor euclidean(const Tensor& x, const Tensor& centres, const std::optional<Tensor>& scales) {
  const Value points = value_of(x);
  const Shape shape{matrix(centres, "the centres").dim(0), points.dim(-1)};
  Value offsets = ir::expand_dims(points, -2) - shaped(centres, shape, "the centres");
  if (scales) offsets = offsets * shaped(*scales, shape, "the scales");
  return tensor_of(ir::norm_root(ir::sum(offsets * offsets, {-1}), 2));
}

Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, const BatchStatistics& statistics,
                  double epsilon) {
  const Value values = ir::to_channels_last(with_channels(x));
  const Shape channels{values.dim(-1)};
  const Value deviation = ir::sqrt(shaped(statistics.variance, channels, "the variance") + epsilon);
  const Value factor = shaped(scale, channels, "the scale") / deviation;
  const Value centred = values - shaped(statistics.mean, channels, "the mean");
  return tensor_of(ir::to_channels_first(centred * factor + shaped(bias, channels, "the bias")));
}

std::pair<Tensor, BatchStatistics> batch_norm_training(const Tensor& x, const Tensor& scale, const Tensor& bias,
                                                       const BatchStatistics& running, double momentum,
                                                       double epsilon) {
  const Value values = ir::to_channels_last(with_channels(x));
  const auto count = static_cast<double>(element_count(values.shape(), 0, x.rank() - 1));
  if (count < 2) reject("{} has too few values in each channel to give a variance", to_string(x.shape()));
  const Axes samples = all_axes(x.rank() - 1);
  const Value centre = ir::mean(values, samples);
  const Value variance = ir::mean(ir::magnitude_power(values - centre, 2), samples);
  const auto moved = [&](const Tensor& old, const Value& towards) {
    const Value from = shaped(old, centre.shape(), "the running statistics");
    return tensor_of(ir::stop_gradient((1 - momentum) * from + momentum * towards));
  };
  return {batch_norm(x, scale, bias, {tensor_of(centre), tensor_of(variance)}, epsilon),
          {moved(running.mean, centre), moved(running.variance, variance * (count / (count - 1)))}};
}

Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon) {
  return tensor_of(ir::layer_norm(value_of(x), value_of(scale), value_of(bias), epsilon).y);
}

Tensor local_response_norm(const Tensor& x, int64_t size, double alpha, double beta, double bias) {
  if (size < 1) reject("the number of channels to normalise over must be positive, not {}", size);
  return tensor_of(ir::local_response_norm(with_channels(x), size, alpha, beta, bias));
}

Tensor upsample_nearest(const Tensor& x, const Shape& lengths) {
  Value y = value_of(x);
  int64_t axis = first_of_last(x, lengths.size());
  for (const int64_t length : lengths) y = ir::resample_nearest(y, axis++, length);
  return tensor_of(y);
}

Tensor upsample_linear(const Tensor& x, const Shape& lengths, bool align_corners) {
  Value y = value_of(x);
  int64_t axis = first_of_last(x, lengths.size());
  for (const int64_t length : lengths) y = ir::resample_linear(y, axis++, length, align_corners);
  return tensor_of(y);
}

Tensor pad(const Tensor& x, const Axes& before, const Axes& after, PadMode mode, double value) {
  if (before.size() != after.size()) reject("the pads {} and {} differ in length", to_string(before), to_string(after));
  const auto on_all_axes = [&](Axes amounts) {
    amounts.insert(amounts.begin(), first_of_last(x, amounts.size()), 0);
    return amounts;
  };
  if (mode == PadMode::Constant) {
    return tensor_of(ir::pad_with(value_of(x), ir::scalar(value, x.dtype()), on_all_axes(before), on_all_axes(after)));
  }
  return tensor_of(ir::pad_by_repeating(value_of(x), mode == PadMode::Edge ? "edge" : "reflect", on_all_axes(before),
                                        on_all_axes(after)));
}

Tensor flatten_parameters(const Tensors& parameters) {
  ir::Values vectors = api::values_of(parameters);
  for (Value& vector : vectors) vector = ir::reshape(vector, {vector.size()});
  return tensor_of(ir::concat(vectors, 0));
}

Tensors unflatten_parameters(const Tensor& flat, const Tensors& like) {
  int64_t total = 0;
  for (const Tensor& model : like) total += model.size();
  const Value all = shaped(flat, {total}, "the flat parameters");
  Tensors parts;
  int64_t first = 0;
  for (const Tensor& model : like) {
    parts.push_back(tensor_of(ir::reshape(ir::slice(all, 0, first, model.size()), model.shape())));
    first += model.size();
  }
  return parts;
}

}  // namespace burnish
