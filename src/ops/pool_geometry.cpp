#include "ops/pool_geometry.h"

#include <algorithm>

#include "graph/builder.h"
#include "ops/vectors.h"

namespace burnish::ir {

Window with_partial_windows(Window window, const Value& x) {
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t data_end = window.pad_before[axis] + x.dim(axis + 2);
    int64_t last = ceil_div(data_end + window.pad_after[axis] - window.extent(axis), stride) * stride;
    if (last >= data_end) last -= stride;
    window.pad_after[axis] = std::max<int64_t>(last + window.extent(axis) - data_end, 0);
  }
  return window;
}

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

Value tap_counts(const Value& sums, const Window& declared, const Value& x, bool counts_padding) {
  double uniform = 1;
  Value varying;
  for (int64_t axis = 0; axis < declared.rank(); ++axis) {
    const int64_t first = counts_padding ? 0 : declared.pad_before[axis];
    const int64_t end = declared.pad_before[axis] + x.dim(axis + 2) + (counts_padding ? declared.pad_after[axis] : 0);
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
  if (!varying) return scalar(uniform, sums.dtype());
  return uniform == 1 ? varying : uniform * varying;
}

}  // namespace burnish::ir
