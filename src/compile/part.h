#pragma once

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
  std::optional<int64_t> axis_in(const Shape& shape) const;

  Shape narrowed(Shape shape) const;

  /// The same stretch of an axis, where that axis is `to_axis` of `to`.
  Part moved(const Shape& from, const Shape& to, int64_t to_axis) const;

  ir::Value cut_from(const ir::Value& x) const;
};

/// Absent for the whole value.
using Need = std::optional<Part>;

/// What each operand of the node behind `result` must give for a part of it, which is then computed in the same way
/// wherever it starts. Empty if no rule says: the op may mix the part with the rest, or be a composite.
std::vector<Need> needs_for(const ir::Value& result, const Part& part);

}  // namespace burnish::compile
