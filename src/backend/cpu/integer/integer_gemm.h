#pragma once

#include <optional>
#include <span>

#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/levels.h"
#include "core/shape.h"

// Exact products of uint8 levels with constant 8-bit weights.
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
             simd::Range columns) const;
};

/// Step s of row i is at levels + rows[i] + steps[s]. With tables, a convolution needs no im2col.
struct LevelMatrix {
  const uint8_t* levels;
  simd::Offsets rows;
  std::span<const int64_t> steps;
  int32_t zero_point;
};

/// Weights that are packed for a unit.
class IntegerGemm {
 public:
  IntegerGemm(const simd::IntegerUnit& unit, const ByteMatrix& weights, int threads);

  /// LevelMatrix::steps, from where each segment begins. A segment's last step may read up to 7 bytes beyond it.
  Axes steps_of(const Axes& segments) const;

  /// Computes a rectangle, whose first column is a multiple of the panel width. The result's columns are counted from
  /// `first_column`.
  void multiply(const LevelMatrix& a, simd::Range rows, simd::Range columns, const IntegerResult& result,
                int64_t first_column = 0) const;

 private:
  struct Panel {
    std::vector<int8_t> storage;
    std::vector<int32_t> excess_steps, column_sums, zero_points;
    simd::IntegerPanel packed;
  };

  void pack(const ByteMatrix& weights, int64_t first_column, Panel& panel) const;
  void sum_strip(const Panel& panel, const LevelMatrix& a, std::span<const uint8_t* const> rows, int32_t* sums) const;

  const simd::IntegerUnit& unit_;
  int64_t segment_, steps_;
  std::vector<Panel> panels_;

  // A column of ones, which finds the sums of the rows where the weights have zero points.
  std::optional<Panel> ones_;
};

/// The fastest unit that agrees with plain sums on a small product, which is tried once. Some have run on no processor
/// that the tests have met.
const simd::IntegerUnit& integer_unit(bool needs_scaled = false);

}  // namespace burnish::cpu
