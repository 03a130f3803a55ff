#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace burnish::run {

struct Point {
  double x = 0, y = 0;
};

/// A curve of any length in bounded memory: when it fills up, neighbouring points become their mean.
class Curve {
 public:
  void add(double x, double y);

  /// How many of the points added each of `points()` stands for. The last may stand for fewer.
  int64_t width() const { return width_; }
  std::vector<Point> points() const;

 private:
  std::vector<Point> sums_;
  int64_t width_ = 1, count_ = 0;
};

struct Series {
  std::string name;
  bool is_validation = false;
  std::vector<Point> points;
};

/// A figure of lines against the step. Points that are not finite are left out. Empty if none remain.
std::string chart(const std::string& title, std::vector<Series> all);

}  // namespace burnish::run
