#pragma once

#include <cstdint>

namespace burnish::data {

struct Size {
  int64_t height = 0, width = 0;

  int64_t area() const { return height * width; }
  bool operator==(const Size&) const = default;
};

/// In pixels from the top left corner. The first pixel's centre is at 0.5.
struct Point {
  double x = 0, y = 0;
};

struct Box {
  double x0 = 0, y0 = 0, x1 = 0, y1 = 0;
};

/// The box with these opposite corners.
inline Box box_between(Point a, Point b) {
  return {a.x < b.x ? a.x : b.x, a.y < b.y ? a.y : b.y, a.x < b.x ? b.x : a.x, a.y < b.y ? b.y : a.y};
}

}  // namespace burnish::data
