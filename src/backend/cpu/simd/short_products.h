#pragma once

#include "backend/cpu/simd/levels.h"

// Exact products of levels and 8-bit weights that are widened to 16 bits.
namespace burnish::cpu::simd {

constexpr int64_t kWinogradPlaces = 36, kMostIntegerTiles = 18;

/// sums[r * width + j] = the sum over k of (levels[r * depth + k] - zero_point) * panel[k / 2][j][k % 2].
/// The depth is a multiple of four.
struct ShortStrip {
  const int16_t* levels;
  int64_t rows, depth;
  const int16_t* panel;
  int64_t columns;
  const int32_t* column_sums;
  int32_t zero_point;
  int32_t* sums;
};

struct ShortRoutines {
  /// The channels of a panel of weights. Transformed levels come in multiples of that too.
  int64_t width;

  /// `count` is a multiple of four.
  void (*widen)(const uint8_t* levels, int64_t count, int16_t* shorts);
  void (*multiply_strip)(const ShortStrip& strip);

  // The rest is Winograd's F(4x4, 3x3) in integers. Transformed levels and weights fit in 16 bits, and the sums wrap
  // around. What comes out is 576 times a pixel's sum modulo 2^32, which gives the sum itself if that is within 2^25 of
  // zero.

  /// From windows of 6x6 levels to [place][window][channel]. `channels` is a multiple of the width.
  void (*transform_levels)(const LevelWindows& windows, int64_t channels, int16_t* transformed);

  /// For each place, multiplies those by a panel [place][pair of channels][width][2]. Writes [place][window][width].
  void (*multiply_places)(const int16_t* transformed, int64_t windows, int64_t channels, const int16_t* panel,
                          int32_t* products);

  /// Writes each pixel's sums plus `start`, as [row of a tile][window][column of a tile][width].
  void (*transform_products)(const int32_t* products, int64_t windows, const int32_t* start, int32_t* sums);
};

/// Null on a processor that multiplies bytes so much faster than 16-bit numbers that this would not pay.
const ShortRoutines* short_routines();

}  // namespace burnish::cpu::simd
