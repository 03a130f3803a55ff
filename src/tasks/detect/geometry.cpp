#include "tasks/detect/geometry.h"

#include <cmath>
#include <numbers>

#include "graph/builder.h"
#include "ops/vectors.h"

namespace burnish::tasks {
namespace {

constexpr double kTiny = 1e-7;
constexpr double kShapeFactor = 4 / (std::numbers::pi * std::numbers::pi);

// The formulas are written once, for numbers and for a graph's values.

double larger(double a, double b) { return std::max(a, b); }
double smaller(double a, double b) { return std::min(a, b); }
double arc_tangent(double x) { return std::atan(x); }
double held_fixed(double x) { return x; }
ir::Value larger(const ir::Value& a, const ir::Operand& b) { return ir::maximum(a, b); }
ir::Value smaller(const ir::Value& a, const ir::Value& b) { return ir::minimum(a, b); }
ir::Value arc_tangent(const ir::Value& x) { return ir::map(ir::Fn::Atan, {x}); }
ir::Value held_fixed(const ir::Value& x) { return ir::stop_gradient(x); }

struct CornerValues {
  explicit CornerValues(const ir::Value& boxes)
      : x0(ir::slice(boxes, boxes.rank() - 1, 0, 1)),
        y0(ir::slice(boxes, boxes.rank() - 1, 1, 1)),
        x1(ir::slice(boxes, boxes.rank() - 1, 2, 1)),
        y1(ir::slice(boxes, boxes.rank() - 1, 3, 1)) {}

  ir::Value x0, y0, x1, y1;
};

template <class Corners>
struct Overlap {
  using Number = decltype(Corners::x0);

  Overlap(const Corners& first, const Corners& second) : a(first), b(second) {
    const Number shared =
        larger(smaller(a.x1, b.x1) - larger(a.x0, b.x0), 0.0) * larger(smaller(a.y1, b.y1) - larger(a.y0, b.y0), 0.0);
    covered = width(a) * height(a) + width(b) * height(b) - shared;
    plain = shared / covered;
  }

  // A model may predict a box that is inside out.
  static Number width(const Corners& box) { return larger(box.x1 - box.x0, kTiny); }
  static Number height(const Corners& box) { return larger(box.y1 - box.y0, kTiny); }
  static Number squared(const Number& x) { return x * x; }

  Number hull_width() const { return larger(larger(a.x1, b.x1) - smaller(a.x0, b.x0), kTiny); }
  Number hull_height() const { return larger(larger(a.y1, b.y1) - smaller(a.y0, b.y0), kTiny); }

  Number generalized() const { return plain - 1.0 + covered / (hull_width() * hull_height()); }

  Number complete() const {
    const Number apart = (squared(a.x0 + a.x1 - b.x0 - b.x1) + squared(a.y0 + a.y1 - b.y0 - b.y1)) / 4.0;
    const Number shape = kShapeFactor * squared(arc_tangent(width(a) / height(a)) - arc_tangent(width(b) / height(b)));
    return plain - apart / (squared(hull_width()) + squared(hull_height())) -
           shape * held_fixed(shape / (larger(1.0 - plain, 0.0) + shape + kTiny));
  }

  Corners a, b;
  Number covered, plain;
};

Overlap<CornerValues> overlap_of(const ir::Value& a, const ir::Value& b) { return {CornerValues(a), CornerValues(b)}; }

}  // namespace

double iou(const data::Box& a, const data::Box& b) { return Overlap(a, b).plain; }
double generalized_iou(const data::Box& a, const data::Box& b) { return Overlap(a, b).generalized(); }
double complete_iou(const data::Box& a, const data::Box& b) { return Overlap(a, b).complete(); }
ir::Value iou(const ir::Value& a, const ir::Value& b) { return overlap_of(a, b).plain; }
ir::Value generalized_iou(const ir::Value& a, const ir::Value& b) { return overlap_of(a, b).generalized(); }
ir::Value complete_iou(const ir::Value& a, const ir::Value& b) { return overlap_of(a, b).complete(); }

ir::Value corners_from(const ir::Value& centres, const ir::Value& sizes) {
  return ir::concat({centres - sizes / 2, centres + sizes / 2}, centres.rank() - 1);
}

ir::Value in_centre_form(const ir::Value& corners) {
  const int64_t last = corners.rank() - 1;
  const ir::Value first = ir::slice(corners, last, 0, 2), second = ir::slice(corners, last, 2, 2);
  return ir::concat({(first + second) / 2, second - first}, last);
}

Pyramid::Pyramid(const Ending& ending, const std::vector<std::vector<size_t>>& levels, size_t member) {
  for (const std::vector<size_t>& level : levels) {
    positions_.push_back(level[member]);
    strides_.push_back(ending.layers()[level[member]].stride);
  }
}

ir::Value Pyramid::rows(const ir::Values& raw, size_t level) const {
  const ir::Value& maps = raw[positions_[level]];
  return ir::reshape(ir::transpose(maps, {0, 2, 3, 1}), {maps.dim(0), -1, maps.dim(1)});
}

ir::Value Pyramid::rows(const ir::Values& raw) const {
  ir::Values levels;
  for (size_t level = 0; level < positions_.size(); ++level) levels.push_back(rows(raw, level));
  return ir::concat(levels, 1);
}

std::vector<GridCell> Pyramid::cells(const ir::Values& raw) const {
  std::vector<GridCell> cells;
  for (size_t level = 0; level < positions_.size(); ++level) {
    const auto stride = static_cast<double>(strides_[level]);
    const auto middle = [=](int64_t place) { return (static_cast<double>(place) + 0.5) * stride; };
    for (int64_t y = 0; y < raw[positions_[level]].dim(2); ++y) {
      for (int64_t x = 0; x < raw[positions_[level]].dim(3); ++x) cells.push_back({{middle(x), middle(y)}, stride});
    }
  }
  return cells;
}

ir::Value centres_of(const std::vector<GridCell>& cells) {
  std::vector<double> numbers;
  for (const GridCell& cell : cells) numbers.insert(numbers.end(), {cell.centre.x, cell.centre.y});
  return ir::numbers({std::ssize(cells), 2}, numbers, DType::Float32);
}

ir::Value strides_of(const std::vector<GridCell>& cells) {
  std::vector<double> numbers(cells.size());
  std::ranges::transform(cells, numbers.begin(), &GridCell::stride);
  return ir::numbers({std::ssize(cells), 1}, numbers, DType::Float32);
}

}  // namespace burnish::tasks
