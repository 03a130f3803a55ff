#pragma once

#include "backend/cpu/integer/short_gemm.h"

// Exact products of uint8 levels with constant 8-bit weights.
namespace burnish::cpu {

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
  bool saturates_often() const;
  void sum_strip(const Panel& panel, const LevelMatrix& a, std::span<const uint8_t* const> rows, int32_t* sums) const;

  const simd::IntegerUnit& unit_;
  int64_t segment_, steps_;
  std::vector<Panel> panels_;

  // A column of ones, which finds the sums of the rows where the weights have zero points.
  std::optional<Panel> ones_;

  // If it is there, there are no panels.
  std::optional<ShortGemm> widened_;
};

/// The fastest unit that agrees with plain sums on a small product, which is tried once. Some have run on no processor
/// that the tests have met.
const simd::IntegerUnit& integer_unit(bool needs_scaled = false);

}  // namespace burnish::cpu
