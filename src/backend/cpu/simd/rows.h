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

/// Of exp(x - highest) over a row.
struct Powers {
  float highest, sum;
};

/// Routines over contiguous rows. A result may be the same memory as an operand of its shape.
struct RowRoutines {
  /// `fn` is Add, Mul, Max or Min.
  void (*reduce_rows)(ir::Fn fn, const float* x, int64_t rows, int64_t length, float* y);
  void (*reduce_columns)(ir::Fn fn, const float* x, int64_t rows, int64_t row_stride, int64_t columns, float* y);

  void (*scale)(float* x, float factor, int64_t length);

  /// Begins the softmax of x * factor + bias, and leaves the powers in `x`.
  Powers (*exponentiate)(float* x, StridedRow factor, StridedRow bias, int64_t length);

  /// Ends it, by dividing `powers` by their sum, and turns its cotangent `dy` into that of x.
  /// The bias's goes to `dbias`, unless that is null.
  void (*pull_back_powers)(float* powers, float inverse_sum, StridedRow factor, int64_t length, float* dy,
                           float* dbias);

  void (*softmax)(bool logarithm, const float* x, int64_t length, float* y);
  void (*softmax_backward)(bool logarithm, const float* y, const float* dy, int64_t length, float* dx);

  void (*layer_norm)(const NormRow& row, const float* bias, float epsilon, float* y, float& mean,
                     float& inverse_deviation);

  /// Adds to `dscale` and `dbias`.
  void (*layer_norm_backward)(const NormRow& row, float mean, float inverse_deviation, const float* dy, float* dx,
                              float* dscale, float* dbias);
};

const RowRoutines& row_routines();

}  // namespace burnish::cpu::simd
