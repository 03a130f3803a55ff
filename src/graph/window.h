#pragma once

#include <functional>
#include <string>

#include "core/shape.h"

namespace burnish::ir {

/// A window that slides over the spatial axes of a channels-last tensor, [batch, spatial..., channels].
/// Each member has one entry per spatial axis.
struct Window {
  Shape size;
  Axes strides, dilations, pad_before, pad_after;

  /// With no padding, and strides and dilations of one.
  static Window of(const Shape& size);

  int64_t rank() const { return std::ssize(size); }
  int64_t taps() const { return element_count(size); }

  /// From the first tap to the last, inclusive.
  int64_t extent(int64_t axis) const { return (size[axis] - 1) * dilations[axis] + 1; }

  /// The shape that sliding over `input` gives, with the channels unchanged. Rejects a malformed window.
  Shape output_shape(const Shape& input) const;

  /// Calls visit(output pixel, tap, input pixel) for every tap that is not in the padding, in row-major order.
  void for_each_tap(const Shape& input, const std::function<void(int64_t, int64_t, int64_t)>& visit) const;

  std::string text() const;
};

}  // namespace burnish::ir
