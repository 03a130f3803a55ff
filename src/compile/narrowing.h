#pragma once

#include <functional>

#include "graph/views.h"

namespace burnish::compile {

/// Part of a value. Seen as [outer, length, inner] in row-major order, it is `count` of the middle from `start`.
/// A reshape does not change this description.
struct Part {
  int64_t length, inner, start, count;

  /// Set if `start` stands for any place, which tells this part from an equal one that a Slice takes.
  bool roams = false;

  bool operator==(const Part&) const = default;

  /// The axis that holds the middle, if one does.
  std::optional<int64_t> axis_in(const Shape& shape) const {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const int64_t after = element_count(shape, axis + 1, std::ssize(shape));
      if (inner % after == 0 && shape[axis] * after % (length * inner) == 0) return axis;
    }
    return std::nullopt;
  }

  Shape narrowed(Shape shape) const {
    int64_t& cut = shape[*axis_in(shape)];
    cut = cut / length * count;
    return shape;
  }

  /// The same stretch of an axis, where that axis is `to_axis` of `to`.
  Part moved(const Shape& from, const Shape& to, int64_t to_axis) const {
    const int64_t within = inner / element_count(from, *axis_in(from) + 1, std::ssize(from));
    return {length, within * element_count(to, to_axis + 1, std::ssize(to)), start, count, roams};
  }

  ir::Value cut_from(const ir::Value& x) const {
    return reshape(slice(reshape(x, {-1, length, inner}), 1, start, count), narrowed(x.shape()));
  }
};

/// An axis on which the region is one unbroken stretch, if it is whole on all the others.
std::optional<int64_t> sole_cut_axis(const ir::Region& region, const Shape& shape);

/// Absent for the whole value.
using Need = std::optional<Part>;

/// Gives a part of a value that has to be computed whole.
using Cut = std::function<ir::Value(const ir::Value&, const Part&)>;

/// The given part of each output, from a graph in which each node computes only what its readers need, if they all
/// need the same. Slices in the graph are needs too.
ir::Values narrow(const ir::Values& outputs, const std::vector<Need>& needs, const Cut& cut);

}  // namespace burnish::compile
