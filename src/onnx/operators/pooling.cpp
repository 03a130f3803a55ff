#include "onnx/operators/common.h"
#include "onnx/operators/indexing.h"
#include "onnx/operators/reductions.h"
#include "onnx/operators/windows.h"
#include "ops/channels_first.h"

namespace burnish::importer {
namespace {

Window pooling_window(const Call& n) { return window_over(n, n.get_ints("kernel_shape"), spatial_shape(n[0])); }

// `ceil_mode` is more padding at the end: enough for a last, partial window, unless that would start in the padding.
Window with_partial_windows(const Call& n, Window window) {
  if (!n.get_flag("ceil_mode") || n.get_string("auto_pad", "NOTSET") != "NOTSET") return window;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t data_end = window.pad_before[axis] + n[0].dim(axis + 2);
    int64_t last = ceil_div(data_end + window.pad_after[axis] - window.extent(axis), stride) * stride;
    if (last >= data_end) last -= stride;
    window.pad_after[axis] = std::max<int64_t>(last + window.extent(axis) - data_end, 0);
  }
  return window;
}

// From each window's chosen tap to that element's position in the flattened, channels-first input.
Value tap_positions(const Value& taps, const Window& window, const Value& x, bool column_major) {
  const int64_t rank = x.rank();
  Value positions = along_axis(iota(x.dim(0)), 0, rank) * static_cast<double>(x.dim(1)) + iota(x.dim(1));
  for (int64_t step = 0; step < window.rank(); ++step) {
    const int64_t axis = column_major ? window.rank() - 1 - step : step;
    const auto inner_taps = static_cast<double>(element_count(window.size, axis + 1, window.rank()));
    const Value tap = map(Fn::Rem, {convert(taps, DType::Int64) / inner_taps, static_cast<double>(window.size[axis])});
    const Value start =
        along_axis(iota(taps.dim(axis + 1)), axis + 1, rank) * static_cast<double>(window.strides[axis]);
    positions = positions * static_cast<double>(x.dim(axis + 2)) + start +
                tap * static_cast<double>(window.dilations[axis]) - static_cast<double>(window.pad_before[axis]);
  }
  return positions;
}

Values pool_largest(const Call& n) {
  const Window window = with_partial_windows(n, pooling_window(n));
  const auto [values, taps] = max_pool(to_channels_last(n[0]), window);
  if (!n.wants(1)) return {to_channels_first(values)};
  return {to_channels_first(values), to_channels_first(tap_positions(taps, window, n[0], n.get_flag("storage_order")))};
}

// How many taps of each window count towards its average: those on the data, and perhaps those on declared padding.
Value tap_counts(const Call& n, const Window& declared, const Value& sums) {
  const bool counts_padding = n.get_flag("count_include_pad");
  double uniform = 1;
  Value varying;
  for (int64_t axis = 0; axis < declared.rank(); ++axis) {
    const int64_t first = counts_padding ? 0 : declared.pad_before[axis];
    const int64_t end =
        declared.pad_before[axis] + n[0].dim(axis + 2) + (counts_padding ? declared.pad_after[axis] : 0);
    std::vector<double> counts(sums.dim(axis + 1));
    for (int64_t i = 0; i < std::ssize(counts); ++i) {
      const auto taps_before = [&](int64_t place) {
        const int64_t distance = std::max<int64_t>(place - i * declared.strides[axis], 0);
        return std::min(ceil_div(distance, declared.dilations[axis]), declared.size[axis]);
      };
      counts[i] = static_cast<double>(std::max<int64_t>(taps_before(end) - taps_before(first), 1));
    }
    if (std::ranges::count(counts, counts[0]) == std::ssize(counts)) {
      uniform *= counts[0];
    } else {
      const Value line = along_axis(numbers({std::ssize(counts)}, counts, sums.dtype()), axis + 1, sums.rank());
      varying = varying ? varying * line : line;
    }
  }
  return varying ? times(uniform, varying) : scalar(uniform, sums.dtype());
}

Value pool_average(const Call& n) {
  const Window declared = pooling_window(n);
  const Value sums = sum_pool(to_channels_last(widened(n[0])), with_partial_windows(n, declared));
  return to_channels_first(convert(sums / tap_counts(n, declared, sums), n[0].dtype()));
}

double norm_order(const Call& n) { return n.opset() < 2 ? n.get_float("p", 2) : double(n.get_count("p", 2)); }

Value pool_norm(const Call& n) {
  const Value powers = magnitude_power(to_channels_last(widened(n[0])), norm_order(n));
  const Value norms = norm_root(sum_pool(powers, with_partial_windows(n, pooling_window(n))), norm_order(n));
  return to_channels_first(convert(norms, n[0].dtype()));
}

Axes spatial_axes(const Call& n) { return axes_from(2, n.with_least_rank(0, 2).rank()); }

Value global_norm(const Call& n) {
  const Value total = sum(magnitude_power(widened(n[0]), norm_order(n)), spatial_axes(n), true);
  return convert(norm_root(total, norm_order(n)), n[0].dtype());
}

// The indices refer to the shape that the window implies. `output_shape` only pads the result.
Value unpool(const Call& n) {
  const Value& x = n[0];
  const Window window = pooling_window(n);
  require_shape(n[1], x.shape(), "the indices");
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    shape[axis + 2] = element_count({shape[axis + 2], window.strides[axis]}) - window.strides[axis] +
                      window.size[axis] - window.pad_before[axis] - window.pad_after[axis];
  }
  const Value empty = zeros({x.dtype(), {element_count(shape)}});
  Value result = reshape(replace_rows(empty, reshape(n[1], {x.size()}), reshape(x, {x.size()})), shape);
  if (!n.has_input(2)) return result;
  return embed(result, Region::whole(shape), n.read_ints(2));
}

}  // namespace

void add_pooling(Registry& registry) {
  registry.add("MaxPool", pool_largest);
  registry.add("AveragePool", pool_average);
  registry.add("LpPool", pool_norm);
  registry.add("GlobalMaxPool", [](const Call& n) { return reduce(Fn::Max, n[0], spatial_axes(n), true); });
  registry.add("GlobalAveragePool", [](const Call& n) { return mean(n[0], spatial_axes(n), true); });
  registry.add("GlobalLpPool", global_norm);
  registry.add("MaxUnpool", unpool);
}

}  // namespace burnish::importer
