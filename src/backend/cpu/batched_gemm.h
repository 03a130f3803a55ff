#pragma once

#include <memory>

#include "backend/cpu/simd/gemm.h"
#include "core/layout.h"

namespace burnish::cpu {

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

  BatchedGemm(const simd::Gemm& gemm, Tables tables, Batch batch, int threads);

  size_t scratch_bytes() const { return threads_ * simd::kGemmScratch * sizeof(float); }
  int64_t packed_floats() const { return count_ * packed_member_floats(); }
  void pack(const float* b, float* packed) const;
  void run(const simd::GemmOperands& operands, void* scratch) const;

 private:
  int64_t packed_member_floats() const {
    return round_up(gemm_.n, routines_->panel_width) * gemm_.segments * gemm_.depth;
  }
  simd::GemmOperands member(const simd::GemmOperands& operands, int64_t index) const;

  const simd::GemmRoutines* routines_ = &simd::gemm_routines();
  simd::Gemm gemm_;
  std::unique_ptr<const Tables> tables_;  // which `gemm_` points into
  Batch batch_;
  int64_t count_;
  int threads_;
  bool splits_columns_;
};

}  // namespace burnish::cpu
