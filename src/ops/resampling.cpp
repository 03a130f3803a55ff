#include "ops/resampling.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/vectors.h"

namespace burnish::ir {
namespace {

void require_lengths(const Value& x, int64_t axis, int64_t length) {
  if (x.dim(axis) < 1 || length < 1) reject("an axis of length {} cannot be resampled to {}", x.dim(axis), length);
  element_count({x.dim(axis), length + 1});  // the products below fit in 64 bits
}

// Gives a [windows, taps] constant the axes after it that let it broadcast over the result of gathering at `axis`.
Value beside(const Value& table, const Value& x, int64_t axis) {
  Shape shape = table.shape();
  shape.resize(table.rank() + x.rank() - axis - 1, 1);
  return reshape(table, shape);
}

// A short window repeats its last element, which `is_own` tells apart.
struct Spans {
  Value places, is_own;
};

Spans adaptive_spans(int64_t in, int64_t out) {
  const auto first = [&](int64_t i) { return i * in / out; };
  const auto end = [&](int64_t i) { return ceil_div((i + 1) * in, out); };
  int64_t widest = 0;
  for (int64_t i = 0; i < out; ++i) widest = std::max(widest, end(i) - first(i));
  Axes places;
  std::vector<bool> is_own;
  for (int64_t i = 0; i < out; ++i) {
    for (int64_t place = first(i); place < first(i) + widest; ++place) {
      places.push_back(std::min(place, end(i) - 1));
      is_own.push_back(place < end(i));
    }
  }
  return {constant(Array::of({out, widest}, places)), constant(Array::of({out, widest}, is_own))};
}

}  // namespace

Value windows_along(const Value& x, int64_t axis, int64_t count, int64_t size, int64_t stride, int64_t dilation) {
  Axes places;
  for (int64_t window = 0; window < count; ++window) {
    for (int64_t tap = 0; tap < size; ++tap) places.push_back(window * stride + tap * dilation);
  }
  return gather(x, constant(Array::of({count, size}, places)), axis);
}

Value adaptive_max(const Value& x, int64_t axis, int64_t length) {
  require_lengths(x, axis, length);
  return reduce(Fn::Max, gather(x, adaptive_spans(x.dim(axis), length).places, axis), {axis + 1});
}

Value adaptive_mean(const Value& x, int64_t axis, int64_t length) {
  require_lengths(x, axis, length);
  if (length == 1) return mean(x, {axis}, true);
  const auto [places, is_own] = adaptive_spans(x.dim(axis), length);
  const Value totals = sum(select(beside(is_own, x, axis), gather(x, places, axis), 0), {axis + 1});
  return totals / beside(sum(convert(is_own, x.dtype()), {1}), x, axis);
}

Value fractional_max(const Value& x, int64_t axis, int64_t size, int64_t length, const Value& offset) {
  require_lengths(x, axis, length);
  const int64_t last_start = x.dim(axis) - size;
  if (size < 1 || length - 1 > last_start) {
    reject("an axis of length {} has no room for {} windows of {}", x.dim(axis), length, size);
  }
  const double spacing = length > 1 ? static_cast<double>(last_start) / static_cast<double>(length - 1) : 0;
  const Value u = convert(offset, DType::Float64);
  const Value i = along_axis(convert(iota(length), DType::Float64), axis, x.rank());
  const Value spread = map(Fn::Floor, {(i + u) * spacing}) - map(Fn::Floor, {u * spacing});
  const Value starts = select(equal(i, static_cast<double>(length - 1)), static_cast<double>(last_start), spread);
  Shape shape = x.shape();
  shape[axis] = length;
  const Value first_taps = broadcast_to(convert(starts, DType::Int64), shape);
  Values taps;
  for (int64_t tap = 0; tap < size; ++tap) {
    taps.push_back(take_along_axis(x, first_taps + static_cast<double>(tap), axis));
  }
  return reduce(Fn::Max, stack(taps, 0), {0});
}

Value resample_nearest(const Value& x, int64_t axis, int64_t length) {
  require_lengths(x, axis, length);
  Axes places;
  for (int64_t i = 0; i < length; ++i) places.push_back(i * x.dim(axis) / length);
  return take(x, axis, places);
}

Value resample_linear(const Value& x, int64_t axis, int64_t length, bool align_corners) {
  require_lengths(x, axis, length);
  if (!is_inexact(x.dtype())) reject("{} cannot be interpolated; convert it to a floating-point type", x.dtype());
  const auto in = static_cast<double>(x.dim(axis));
  const auto out = static_cast<double>(length);
  Axes below, above;
  std::vector<double> shares;
  for (int64_t i = 0; i < length; ++i) {
    const auto place = static_cast<double>(i);
    const double source = align_corners ? place * (in - 1) / std::max(out - 1, 1.0)
                                        : std::clamp((place + 0.5) * in / out - 0.5, 0.0, in - 1);
    below.push_back(static_cast<int64_t>(source));
    above.push_back(std::min(below.back() + 1, x.dim(axis) - 1));
    shares.push_back(source - static_cast<double>(below.back()));
  }
  const Value share = along_axis(numbers({length}, shares, x.dtype()), axis, x.rank());
  return scale(1 - share, take(x, axis, below)) + scale(share, take(x, axis, above));
}

}  // namespace burnish::ir
