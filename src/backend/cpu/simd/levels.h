#pragma once

#include <cstdint>

#include "backend/cpu/simd/finish.h"
#include "backend/cpu/simd/integer_unit.h"

// Loops over uint8 levels, other than products.
namespace burnish::cpu::simd {

/// A number becomes the level clamp(round(number) + zero_point, low, high). Halves round to even, and NaN gives `low`.
struct LevelRounding {
  int32_t zero_point = 0, low = 0, high = UINT8_MAX;
};

/// Rows of sums, each of which stands for sum * scales[column] + bias[column]. Whole pairs of vectors can be read.
struct SumBlock {
  const int32_t* sums;
  int64_t step, rows, columns;
  const float* scales;
  const float* bias;
};

/// Windows that treat each channel alone: tap t of pixel p is at pixels[p] + taps[t].
struct LevelWindows {
  const uint8_t* const* pixels;
  int64_t pixel_count;
  const int64_t* taps;
  int64_t tap_count;
};

/// Rows of levels that stand for (level - zero_point) * scale.
struct ScaledLevels {
  const uint8_t* levels;
  int64_t step;
  float scale, zero_point;
};

/// For kWidestIntegerPanel channels, each at its `depthwise_place`.
struct DepthwiseFilters {
  const int16_t* weights;  // [pair of taps][place][2]
  const int32_t* sums;
  int32_t zero_point;  // of the levels
};

struct LevelRoutines {
  void (*sums_to_floats)(const SumBlock& block, float* y, int64_t y_step);
  void (*sums_to_levels)(const SumBlock& block, const LevelRounding& rounding, uint8_t* y, int64_t y_step);

  /// Takes row_factors[r * step] * column_factors[j] from sums[r * step + j], for every j below `step`.
  void (*subtract_products)(int32_t* sums, int64_t step, int64_t rows, const int32_t* row_factors,
                            const int32_t* column_factors);

  /// Up to kWidestIntegerPanel channels from `channel` on, in whole vectors of levels. `sums` has rows of that many.
  void (*depthwise)(const LevelWindows& windows, int64_t channel, int64_t channels, const DepthwiseFilters& filters,
                    int32_t* sums);
  int64_t (*depthwise_place)(int64_t channel);
  void (*max_pool)(const LevelWindows& windows, int64_t channels, uint8_t* y);

  /// Rounds x / divisor.
  void (*quantize)(const float* x, int64_t count, float divisor, const LevelRounding& rounding, uint8_t* y);
  void (*look_up)(const uint8_t* table, const uint8_t* x, int64_t count, uint8_t* y);

  /// Rounds the sum or the product of what the levels stand for.
  void (*combine)(bool multiplies, const ScaledLevels& a, const ScaledLevels& b, int64_t rows, int64_t count,
                  const LevelRounding& rounding, uint8_t* y);

  /// y[j] = the sum over rows of x[row * step + j] - zero_point.
  void (*sum_rows)(const uint8_t* x, int64_t rows, int64_t step, int64_t columns, int32_t zero_point, float* y);

  /// A row of a ScaledStrip, about the level 128 and padded with it. A block that is not finite gets a NaN scale.
  void (*round_blocks)(const float* x, int64_t count, uint8_t* levels, float* scales);

  /// Applies the epilogue to rows of totals.
  void (*finish_totals)(const float* totals, int64_t step, int64_t rows, int64_t columns, const Finish& finish,
                        float* y, int64_t y_step);
};

const LevelRoutines& level_routines();

}  // namespace burnish::cpu::simd
