#pragma once

#include "core/array.h"

// From floats to whole numbers and their scales.
namespace burnish::importer {

/// The least and the greatest value that a tensor was seen to have.
struct ValueRange {
  double low = 0, high = 0;
};

/// A uint8 stands for (level - zero_point) * scale.
struct ActivationGrid {
  float scale = 1;
  uint8_t zero_point = 0;

  /// It covers the range, and holds zero exactly.
  static ActivationGrid over(ValueRange range);
};

/// For each index of the axis, the scale that takes its largest magnitude to `top_level`. The weight is float32.
std::vector<float> channel_scales(const Array& weight, int64_t axis, int top_level);

/// In int8, with no zero point.
Array channel_levels(const Array& weight, int64_t axis, const std::vector<float>& scales);

/// The same for a convolution's filters, but each kernel's errors add up to less than half a step, as in SQuant (Guo et
/// al., 2022). Neighbouring pixels are alike, so it is that sum which shifts the result.
Array balanced_levels(const Array& filters, const std::vector<float>& scales, int top_level);

/// A matrix as MatMulNBits stores it: rows are padded to whole blocks, and their zero points to whole bytes.
struct BlockedMatrix {
  static constexpr int64_t kBlock = 32;

  Array levels, scales, zero_points;

  /// `rows` is float32 [outputs, inputs]. `bits` is 4 or 8.
  static BlockedMatrix of(const Array& rows, int bits);
};

}  // namespace burnish::importer
