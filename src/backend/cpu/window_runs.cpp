#include "backend/cpu/window_runs.h"

namespace burnish::cpu {
namespace {

using simd::Tap;

// The taps that a target position meets on one axis, with their positions in the source.
std::vector<Tap> taps_at(const ir::Window& window, int64_t axis, int64_t position, int64_t source_length,
                         bool reversed) {
  const int64_t stride = window.strides[axis];
  std::vector<Tap> taps;
  for (int64_t tap = 0; tap < window.size[axis]; ++tap) {
    const int64_t shift = tap * window.dilations[axis] - window.pad_before[axis];
    if (reversed && (position - shift) % stride != 0) continue;
    const int64_t source = reversed ? (position - shift) / stride : position * stride + shift;
    if (source >= 0 && source < source_length) taps.push_back({source, tap});
  }
  return taps;
}

std::vector<Tap> crossed(const std::vector<Tap>& outer, const std::vector<Tap>& inner, int64_t size, int64_t stride) {
  std::vector<Tap> taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner) taps.push_back({a.offset + b.offset * stride, a.number * size + b.number});
  }
  return taps;
}

// Positions along the last axis, a period apart, that meet the same taps.
struct Stretch {
  int64_t first, count;
  std::vector<Tap> taps;
};

}  // namespace

std::vector<Tap> taps_of_row(const ir::Window& window, const Layout& source, const Layout& target, int64_t row,
                             bool reversed) {
  const int64_t last = window.rank() - 1;
  std::vector<Tap> taps{{0, 0}};
  for (int64_t axis = 0; axis < last; ++axis) {
    const int64_t position = row * target.strides[last] / target.strides[axis + 1] % target.shape[axis + 1];
    taps = crossed(taps, taps_at(window, axis, position, source.shape[axis + 1], reversed), window.size[axis],
                   source.strides[axis + 1]);
  }
  return taps;
}

WindowRuns::WindowRuns(const ir::Window& window, const Shape& x_shape, bool reversed)
    : batch_(x_shape[0]), channels_(x_shape.back()) {
  const Shape y_shape = window.output_shape(x_shape);
  const Layout source = Layout::dense(reversed ? y_shape : x_shape);
  const Layout target = Layout::dense(reversed ? x_shape : y_shape);
  const int64_t last = window.rank() - 1;
  const int64_t period = reversed ? window.strides[last] : 1;
  source_image_ = source.strides[0];
  target_image_ = target.strides[0];
  source_step_ = channels_ * (reversed ? 1 : window.strides[last]);
  target_step_ = channels_ * period;

  std::vector<Stretch> stretches;
  for (int64_t phase = 0; phase < std::min(period, target.shape[last + 1]); ++phase) {
    for (int64_t position = phase; position < target.shape[last + 1]; position += period) {
      std::vector<Tap> taps = taps_at(window, last, position, source.shape[last + 1], reversed);
      if (position > phase && std::ranges::equal(taps, stretches.back().taps, {}, &Tap::number, &Tap::number)) {
        ++stretches.back().count;
      } else {
        stretches.push_back({position, 1, std::move(taps)});
      }
    }
  }

  for (int64_t row = 0; row < target_image_; row += target.strides[last]) {
    const std::vector<Tap> outer = taps_of_row(window, source, target, row / target.strides[last], reversed);
    for (const Stretch& stretch : stretches) {
      std::vector<Tap> taps = crossed(outer, stretch.taps, window.size[last], channels_);
      const int64_t start = taps.empty() ? 0 : taps[0].offset;
      Axes contents;
      for (Tap& tap : taps) contents.insert(contents.end(), {tap.offset -= start, tap.number});
      const auto& shared = tap_lists_.try_emplace(std::move(contents), std::move(taps)).first->second;
      runs_.push_back({row + stretch.first * channels_, start, stretch.count, shared});
    }
  }
}

}  // namespace burnish::cpu
