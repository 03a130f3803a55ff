#include "onnx/quantize/rounding.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>
#include <span>

namespace burnish::importer {
namespace {

// Products of two scales must stay clear of float32's denormals.
constexpr float kLeastScale = 1e-12F;

// To the nearest even, as std::nearbyint does, but with no call: adding this leaves no bits for a fraction.
float to_whole(float value) {
  constexpr float kShift = 0x1.8p23F;
  return value + kShift - kShift;
}

template <class Visit>
void for_each_in_channel(const Array& weight, int64_t axis, Visit visit) {
  const int64_t channels = weight.shape()[axis], inner = element_count(weight.shape(), axis + 1, weight.rank());
  for (int64_t i = 0; i < weight.size();) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (const int64_t end = i + inner; i < end; ++i) visit(i, channel);
    }
  }
}

struct BlockGrid {
  float scale, zero_point, top;

  float level(float value) const { return std::clamp(to_whole(value / scale) + zero_point, 0.0F, top); }
};

// Clipping a block's extremes a little makes the steps finer for the rest.
BlockGrid best_grid(std::span<const float> block, int bits) {
  const auto top = static_cast<float>((1 << bits) - 1);
  const float low = std::min(std::ranges::min(block), 0.0F), high = std::max(std::ranges::max(block), 0.0F);
  BlockGrid best{};
  float least_error = 0;
  for (const float share : {1.0F, 0.95F, 0.9F}) {
    const float scale = std::max(share * (high - low) / top, kLeastScale);
    const BlockGrid grid{scale, std::clamp(to_whole(-share * low / scale), 0.0F, top), top};
    if (bits == CHAR_BIT) return grid;
    float error = 0;
    for (const float value : block) {
      const float difference = (grid.level(value) - grid.zero_point) * scale - value;
      error += difference * difference;
    }
    if (share == 1 || error < least_error) {
      best = grid;
      least_error = error;
    }
  }
  return best;
}

void put_field(uint8_t* bytes, int64_t position, int bits, float level) {
  bytes[position * bits / CHAR_BIT] |= static_cast<uint8_t>(level) << position * bits % CHAR_BIT;
}

}  // namespace

ActivationGrid ActivationGrid::over(ValueRange range) {
  const double low = std::min(range.low, 0.0), high = std::max(range.high, 0.0);
  const double scale = high - low > kLeastScale ? (high - low) / UINT8_MAX : 1;
  return {static_cast<float>(scale), static_cast<uint8_t>(std::lround(-low / scale))};
}

std::vector<float> channel_scales(const Array& weight, int64_t axis, int top_level) {
  std::vector<float> scales(weight.shape()[axis]);
  const float* values = weight.data<float>();
  for_each_in_channel(weight, axis, [&](int64_t i, int64_t channel) {
    scales[channel] = std::max(scales[channel], std::abs(values[i]));
  });
  for (float& scale : scales) scale = std::max(scale / static_cast<float>(top_level), kLeastScale);
  return scales;
}

Array channel_levels(const Array& weight, int64_t axis, const std::vector<float>& scales) {
  const Array levels = Array::uninitialized({DType::Int8, weight.shape()});
  const float* values = weight.data<float>();
  auto* wholes = levels.data<int8_t>();
  for_each_in_channel(weight, axis, [&](int64_t i, int64_t channel) {
    wholes[i] = static_cast<int8_t>(to_whole(values[i] / scales[channel]));
  });
  return levels;
}

// The weights that were nearest to a tie go the other way. Filters of one tap are balanced over their inputs.
Array balanced_levels(const Array& filters, const std::vector<float>& scales, int top_level) {
  const Array levels = channel_levels(filters, 0, scales);
  const int64_t per_channel = filters.size() / filters.shape()[0], taps = per_channel / filters.shape()[1];
  std::vector<float> errors(taps > 1 ? taps : per_channel);
  for (int64_t first = 0; first < filters.size(); first += std::ssize(errors)) {
    int8_t* wholes = levels.data<int8_t>() + first;
    const float* values = filters.data<float>() + first;
    for (size_t i = 0; i < errors.size(); ++i)
      errors[i] = static_cast<float>(wholes[i]) - values[i] / scales[first / per_channel];
    const float excess = to_whole(std::accumulate(errors.begin(), errors.end(), 0.0F));
    for (auto left = static_cast<int>(std::abs(excess)); left > 0; --left) {
      const auto worst = excess > 0 ? std::ranges::max_element(errors) : std::ranges::min_element(errors);
      int8_t& level = wholes[worst - errors.begin()];
      level = static_cast<int8_t>(std::clamp(level + (excess > 0 ? -1 : 1), -top_level, top_level));
      *worst = 0;
    }
  }
  return levels;
}

BlockedMatrix BlockedMatrix::of(const Array& rows, int bits) {
  const int64_t outputs = rows.shape()[0], inputs = rows.shape()[1], blocks = ceil_div(inputs, kBlock);
  const BlockedMatrix matrix{Array::zeros({DType::UInt8, {outputs, blocks, kBlock * bits / CHAR_BIT}}),
                             Array::zeros({DType::Float32, {outputs, blocks}}),
                             Array::zeros({DType::UInt8, {outputs, ceil_div(blocks * bits, CHAR_BIT)}})};
  for (int64_t row = 0; row < outputs; ++row) {
    auto* levels = matrix.levels.rows(row, 1).data<uint8_t>();
    auto* zero_points = matrix.zero_points.rows(row, 1).data<uint8_t>();
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = block * kBlock;
      const std::span<const float> values(rows.data<float>() + row * inputs + first, std::min(kBlock, inputs - first));
      const BlockGrid grid = best_grid(values, bits);
      matrix.scales.data<float>()[row * blocks + block] = grid.scale;
      put_field(zero_points, block, bits, grid.zero_point);
      for (int64_t i = 0; i < kBlock; ++i)
        put_field(levels, first + i, bits, i < std::ssize(values) ? grid.level(values[i]) : grid.zero_point);
    }
  }
  return matrix;
}

}  // namespace burnish::importer
