#pragma once

#include <algorithm>

#include "graph/convolution.h"

namespace burnish::cpu {

/// The positions on one axis at which a tap lies inside x. They are consecutive in y, and a stride apart in x.
struct TapReach {
  TapReach(const ir::ConvGeometry& geometry, int64_t axis, int64_t tap) {
    const int64_t stride = geometry.window.strides[axis];
    const int64_t shift = tap * geometry.window.dilations[axis] - geometry.window.pad_before[axis];
    const int64_t end = ceil_div(std::max<int64_t>(geometry.x[axis + 1] - shift, 0), stride);
    first_y = ceil_div(std::max<int64_t>(-shift, 0), stride);
    first_x = first_y * stride + shift;
    count = std::max<int64_t>(std::min(end, geometry.y[axis + 1]) - first_y, 0);
  }

  int64_t first_x, first_y, count;
};

/// How many pairs of an output pixel and a tap one image has, without those in the padding.
inline int64_t pairs_inside(const ir::ConvGeometry& geometry) {
  int64_t pairs = 1;
  for (int64_t axis = 0; axis < geometry.window.rank(); ++axis) {
    int64_t on_axis = 0;
    for (int64_t tap = 0; tap < geometry.window.size[axis]; ++tap) on_axis += TapReach(geometry, axis, tap).count;
    pairs *= on_axis;
  }
  return pairs;
}

}  // namespace burnish::cpu
