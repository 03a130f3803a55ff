#pragma once

#include "graph/node.h"

namespace burnish::compile {

/// A value that is (levels - zero_point) * scale. The levels have its shape, and the other two are float32.
struct QuantizedValue {
  ir::Value levels, zero_point, scale;

  /// With uint8 levels that are not constant, and scalars. The zero point is a level.
  static std::optional<QuantizedValue> of_activations(const ir::Value& x);

  /// With constant int8 or uint8 levels. The other two are scalars or lie along the last axis.
  static std::optional<QuantizedValue> of_weights(const ir::Value& x);
};

/// The scalar that x repeats, or the vector if x varies along the last axis alone when it is seen in `shape`.
ir::Value per_channel(const ir::Value& x, const Shape& shape);

/// The scalar that x repeats.
ir::Value repeated_scalar(const ir::Value& x);

/// The contents of a scalar, if it is constant.
std::optional<double> constant_scalar(const ir::Value& x);

/// Replaces the arithmetic with which quantised operators round by QuantizeToLevels, unless a derivative needs its
/// parts.
ir::Values recognize_quantizing(const ir::Values& outputs);

}  // namespace burnish::compile
