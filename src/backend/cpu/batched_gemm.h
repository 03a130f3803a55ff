#pragma once

#include <memory>
#include <string>

#include "backend/cpu/simd/gemm.h"
#include "core/layout.h"

namespace burnish::cpu {

/// The routines for [m, depth] by [depth, n]. A product that would fill little of the unit's tiles stays in float32.
const simd::GemmRoutines& gemm_routines_for(Bf16Unit unit, int64_t m, int64_t n, int64_t depth);

/// Tells apart the ways that routines pack B.
std::string packed_format(const simd::GemmRoutines& routines);

/// A batch of equal products, shared out among threads.
class BatchedGemm {
 public:
  /// Where each product's operands begin. All four have one shape.
  struct Batch {
    Layout a, b, c, bias;
  };

  /// Tables for the offsets of simd::Gemm. An empty one leaves the stride as it is.
  struct Tables {
    Axes a_rows, a_segments, b_segments, c_rows;
  };

  BatchedGemm(const simd::GemmRoutines& routines, const simd::Gemm& gemm, Tables tables, Batch batch, int threads);

  const simd::GemmRoutines& routines() const { return *routines_; }
  size_t scratch_bytes() const { return threads_ * routines_->scratch_floats * sizeof(float); }
  int64_t packed_floats() const { return count_ * packed_member_floats(); }
  void pack(const float* b, float* packed) const;
  void run(const simd::GemmOperands& operands, void* scratch) const;

 private:
  int64_t panel_floats() const { return routines_->panel_floats(gemm_.segments * gemm_.depth); }
  int64_t packed_member_floats() const { return ceil_div(gemm_.n, routines_->panel_width) * panel_floats(); }
  simd::GemmOperands member(const simd::GemmOperands& operands, int64_t index) const;

  const simd::GemmRoutines* routines_;
  simd::Gemm gemm_;
  std::unique_ptr<const Tables> tables_;  // which `gemm_` points into
  Batch batch_;
  int64_t count_;
  int threads_;
  bool splits_columns_;
};

}  // namespace burnish::cpu
