#include "backend/cpu/depthwise_rows.h"

#include <algorithm>
#include <numeric>

#include "backend/cpu/window_runs.h"

namespace burnish::cpu {
namespace {

// Cuts the last spatial axis into tiles. Target pixels that lie a period apart meet evenly spaced columns of the
// source, so they share one.
class ColumnTiler {
 public:
  ColumnTiler(const ir::Convolution& op, const simd::DepthwiseRoutines& routines, bool is_ragged)
      : window_(op.geometry.window),
        routines_(routines),
        reversed_(op.direction == ir::Convolution::Direction::ToInput),
        is_ragged_(is_ragged),
        source_length_((reversed_ ? op.geometry.y : op.geometry.x)[window_.rank()]),
        target_length_((reversed_ ? op.geometry.x : op.geometry.y)[window_.rank()]),
        channels_(op.geometry.x.back()),
        width_(channels_ / op.geometry.groups),
        stride_(window_.strides.back()),
        dilation_(window_.dilations.back()),
        period_(std::lcm(stride_, dilation_) / (reversed_ ? 1 : stride_)),
        advance_(reversed_ ? period_ / stride_ : period_ * stride_),
        gap_(reversed_ ? advance_ : dilation_) {}

  simd::DepthwiseColumns columns() const {
    const int64_t tap_weights = width_ * routines_.lanes;
    simd::DepthwiseColumns columns{.group_width = width_,
                                   .vector_weights = window_.taps() * tap_weights,
                                   .pixel_step = period_ * channels_,
                                   .tap_step = (reversed_ ? -period_ / dilation_ : 1) * tap_weights,
                                   .zeros = std::vector<float>(channels_)};
    const int64_t longest = ceil_div(target_length_, period_);
    const bool may_shorten = stride_ == 1 && run_length(window_.size.back()) >= 3;
    int64_t pixels = simd::kDepthwisePixels;
    if (may_shorten && ceil_div(longest, pixels - 1) == ceil_div(longest, pixels)) --pixels;
    bool follows_inner = false;
    for (int64_t first = 0; first < target_length_; ++first) {
      if (first / period_ % pixels != 0) continue;
      bool is_inner = period_ == 1 && first + pixels <= target_length_;
      simd::DepthwiseTile tile = tile_at(first, pixels, is_inner);
      if (is_inner && follows_inner) {
        ++columns.tiles.back().repeats;
      } else {
        columns.tiles.push_back(std::move(tile));
      }
      follows_inner = is_inner;
    }
    return columns;
  }

 private:
  int run_length(int64_t taps) const { return is_ragged_ ? 1 : routines_.run_length(taps, advance_ / gap_, width_); }

  // In the order of their positions in the source, which may lie in its padding.
  std::vector<simd::Tap> taps_at(int64_t position) const {
    std::vector<simd::Tap> taps;
    for (int64_t tap = 0; tap < window_.size.back(); ++tap) {
      const int64_t shift = tap * dilation_ - window_.pad_before.back();
      if (!reversed_ || (position - shift) % stride_ == 0)
        taps.push_back({reversed_ ? (position - shift) / stride_ : position * stride_ + shift, tap});
    }
    if (reversed_) std::ranges::reverse(taps);
    return taps;
  }

  // Clears `is_inner` if it meets the padding.
  simd::DepthwiseTile tile_at(int64_t first, int64_t pixels, bool& is_inner) const {
    const std::vector<simd::Tap> taps = taps_at(first);
    const int length = run_length(std::ssize(taps));
    const int64_t spacing = length == 1 ? advance_ : gap_;
    const int64_t phase = first % period_;
    simd::DepthwiseTile tile{.target = first * channels_,
                             .pixels = std::min(pixels, ceil_div(target_length_ - first, period_)),
                             .taps = length,
                             .stride = static_cast<int>(advance_ / spacing),
                             .column_step = spacing * channels_,
                             .target_ahead = (first - phase + (period_ + phase) * pixels) * channels_};
    for (size_t i = 0; i < taps.size(); i += length) {
      uint32_t inside = 0;
      for (int64_t column = 0; column < (tile.pixels - 1) * tile.stride + length; ++column) {
        const int64_t position = taps[i].offset + column * spacing;
        const bool is_inside = position >= 0 && position < source_length_;
        inside |= static_cast<uint32_t>(is_inside) << column;
        is_inner = is_inner && is_inside;
      }
      if (inside != 0)
        tile.runs.push_back({taps[i].offset * channels_, taps[i].number * width_ * routines_.lanes, inside});
    }
    return tile;
  }

  const ir::Window& window_;
  const simd::DepthwiseRoutines& routines_;
  bool reversed_, is_ragged_;
  int64_t source_length_, target_length_, channels_, width_, stride_, dilation_, period_;
  int64_t advance_, gap_;  // in the source: from one of a tile's pixels to the next, and from tap to tap
};

}  // namespace

DepthwiseRows::DepthwiseRows(const ir::Convolution& op, const simd::DepthwiseRoutines& routines)
    : columns(ColumnTiler(op, routines, false).columns()), ragged_columns() {
  const ir::ConvGeometry& geometry = op.geometry;
  if (geometry.x.back() % routines.lanes != 0) ragged_columns = ColumnTiler(op, routines, true).columns();
  const bool reversed = op.direction == ir::Convolution::Direction::ToInput;
  const Layout source = Layout::dense(reversed ? geometry.y : geometry.x);
  const Layout target = Layout::dense(reversed ? geometry.x : geometry.y);
  source_image = source.strides[0];
  target_row = target.strides[geometry.window.rank() - 1];
  lines.resize(target.strides[0] / target_row);
  for (int64_t row = 0; row < std::ssize(lines); ++row) {
    lines[row] = taps_of_row(geometry.window, source, target, row, reversed);
    for (simd::Tap& line : lines[row])
      line.number *= geometry.window.size.back() * columns.group_width * routines.lanes;
    std::ranges::sort(lines[row], {}, &simd::Tap::offset);
  }
}

}  // namespace burnish::cpu
