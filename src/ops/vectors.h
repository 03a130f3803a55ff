#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// An int64 vector.
Value integers(const Axes& values);

/// A constant of any dtype.
Value numbers(const Shape& shape, const std::vector<double>& values, DType dtype);

/// The elements of `x` along one axis of a tensor of `rank` axes, ready to broadcast.
Value along_axis(const Value& x, int64_t axis, int64_t rank);

/// Gather with known indices: views where they form a few regular runs.
Value take(const Value& x, int64_t axis, const Axes& indices);

/// (data, int64 rows, updates): see `replace_rows`.
class ReplaceRows final : public Op {
 public:
  std::string_view name() const override { return "ReplaceRows"; }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;
};

/// `data` with row `rows[i]` replaced by row i of `updates`. Of updates to one row, the last wins.
Value replace_rows(const Value& data, const Value& rows, const Value& updates);

/// Rejects an input of another shape. `what` names it.
void require_shape(const Value& x, const Shape& shape, std::string_view what);

}  // namespace burnish::ir
