#pragma once

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/widening.h"
#include "ops/frozen_matrix.h"

namespace burnish::cpu {

/// Reads the matrix that is a request's first three operands, as [depth, outputs].
class FrozenMatrix {
 public:
  /// Element (step, output) of a part is at data[step * depth_step + output * output_step].
  struct Part {
    const float* data;
    int64_t depth_step, output_step;
  };

  FrozenMatrix(const KernelRequest& request, const ir::FrozenFormat& format);
  static bool is_readable(const KernelRequest& request, const ir::FrozenFormat& format);

  /// What `widen` needs for a part of this size.
  int64_t part_floats(int64_t steps, int64_t outputs) const;

  /// A part in float32. It lies in `scratch`, unless the matrix is stored so.
  Part widen(const Arguments& arguments, simd::Range steps, simd::Range outputs, float* scratch) const;

 private:
  ir::FrozenFormat format_;
  DType dtype_;
  int64_t row_length_;  // in stored elements
  Axes scale_steps_, zero_point_steps_;
  const simd::WideningRoutines& routines_ = simd::widening_routines();
};

KernelPtr make_times_frozen(const KernelRequest& request, Bf16Unit unit);
KernelPtr make_frozen_vocabulary_loss(const KernelRequest& request, Bf16Unit unit);

}  // namespace burnish::cpu
