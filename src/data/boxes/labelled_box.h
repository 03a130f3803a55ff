#pragma once

#include <algorithm>

#include "data/image/geometry.h"

namespace burnish::data {

/// An object, in the pixels of the upright picture.
struct LabelledBox {
  Box box;
  int32_t label = 0;

  /// COCO's: a region with many objects. It does not train, and what is found in it is neither right nor wrong.
  bool is_crowd = false;
};

inline double width_of(const Box& box) { return box.x1 - box.x0; }
inline double height_of(const Box& box) { return box.y1 - box.y0; }
inline double area_of(const Box& box) { return std::max(width_of(box), 0.0) * std::max(height_of(box), 0.0); }
inline Point centre_of(const Box& box) { return {(box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2}; }
inline Box box_of(Size size) { return {0, 0, static_cast<double>(size.width), static_cast<double>(size.height)}; }

/// It has no area if the two do not meet.
inline Box clipped(const Box& box, const Box& limits) {
  const auto x = [&](double place) { return std::min(std::max(place, limits.x0), limits.x1); };
  const auto y = [&](double place) { return std::min(std::max(place, limits.y0), limits.y1); };
  return {x(box.x0), y(box.y0), x(box.x1), y(box.y1)};
}

}  // namespace burnish::data
