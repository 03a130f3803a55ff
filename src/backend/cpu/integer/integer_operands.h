#pragma once

#include <optional>
#include <span>

#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/levels.h"
#include "core/shape.h"

// What exact products of uint8 levels with constant 8-bit weights read and write.
namespace burnish::cpu {

/// Element (k, j) is data[rows[k] + j * column_step], less column j's zero point.
struct ByteMatrix {
  const uint8_t* data;
  bool is_signed;
  std::span<const int64_t> rows;
  int64_t columns, column_step;
  const float* zero_points;

  /// So many consecutive rows meet consecutive levels.
  int64_t segment;

  /// Unsigned bytes and their zero points are both taken less 128.
  int weight(int64_t k, int64_t j) const {
    return static_cast<int8_t>(data[rows[k] + j * column_step] ^ (is_signed ? 0 : INT8_MIN));
  }
  int zero_point(int64_t j) const { return static_cast<int>(zero_points[j]) + (is_signed ? 0 : INT8_MIN); }
};

/// Where a product's sums go: each times its column's scale and plus its bias, as a float or rounded to a level.
struct IntegerResult {
  void* y;
  int64_t step;
  const float* scales;
  const float* bias;
  std::optional<simd::LevelRounding> rounding;

  void write(const simd::LevelRoutines& routines, const int32_t* sums, int64_t sums_step, simd::Range rows,
             simd::Range columns) const {
    const simd::SumBlock block{
        sums, sums_step, rows.size(), columns.size(), scales + columns.begin, bias + columns.begin};
    const int64_t first = rows.begin * step + columns.begin;
    if (rounding) return routines.sums_to_levels(block, *rounding, static_cast<uint8_t*>(y) + first, step);
    routines.sums_to_floats(block, static_cast<float*>(y) + first, step);
  }
};

/// Step s of row i is at levels + rows[i] + steps[s]. With tables, a convolution needs no im2col.
struct LevelMatrix {
  const uint8_t* levels;
  simd::Offsets rows;
  std::span<const int64_t> steps;
  int32_t zero_point;
};

}  // namespace burnish::cpu
