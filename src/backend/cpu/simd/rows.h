#pragma once

#include <cstdint>

#include "graph/elementwise.h"

namespace burnish::cpu::simd {

/// One row of a layer norm, in either direction.
struct NormRow {
  const float* x;
  const float* scale;
  int64_t length;
};

struct StridedRow {
  const float* data;
  int64_t step;
};

/// Routines over contiguous rows. A result may be the same memory as an operand of its shape.
struct RowRoutines {
  /// `fn` is Add, Mul, Max or Min.
  void (*reduce_rows)(ir::Fn fn, const float* x, int64_t rows, int64_t length, float* y);
  void (*reduce_columns)(ir::Fn fn, const float* x, int64_t rows, int64_t row_stride, int64_t columns, float* y);

  /// x = x * factor + bias.
  void (*scale_and_shift)(float* x, StridedRow factor, StridedRow bias, int64_t length);

  /// Gives the logarithm of the sum of the powers.
  float (*softmax)(bool logarithm, const float* x, int64_t length, float* y);
  void (*softmax_backward)(bool logarithm, const float* y, const float* dy, int64_t length, float* dx);

  void (*layer_norm)(const NormRow& row, const float* bias, float epsilon, float* y, float& mean,
                     float& inverse_deviation);

  /// Adds to `dscale` and `dbias`.
  void (*layer_norm_backward)(const NormRow& row, float mean, float inverse_deviation, const float* dy, float* dx,
                              float* dscale, float* dbias);
};

const RowRoutines& row_routines();

}  // namespace burnish::cpu::simd
