#pragma once

#include "ops/frozen_matrix.h"

namespace burnish::compile {

/// A constant matrix as it is stored.
struct FrozenOperand {
  ir::FrozenFormat format;
  ir::Values stored;  // the elements, the scales and the zero points

  /// False if it is stored in float32.
  bool is_narrow() const { return stored[0].dtype() != DType::Float32; }

  /// Absent unless `matrix` is a constant in float32, or one that is widened from 16-bit floats or dequantised from 4
  /// or 8 bits; or the transpose of such a one.
  static std::optional<FrozenOperand> behind(const ir::Value& matrix);

  /// As a gather along the first axis of a matrix that is not transposed. It widens only those rows.
  ir::Value rows_at(const ir::Value& indices) const;
};

}  // namespace burnish::compile
