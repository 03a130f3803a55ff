#pragma once

#include "graph/elementwise.h"
#include "graph/linear.h"

namespace burnish::ir {

/// (x, int64 indices): the slices of x along an axis, which the indices' axes replace.
class Gather final : public LinearOp {
 public:
  explicit Gather(int64_t axis) : axis(axis) {}
  std::string_view name() const override { return "Gather"; }
  std::string attributes() const override { return std::to_string(axis); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const int64_t axis;
};

/// (updates, int64 indices): slices folded into an axis of `length`, in order, with Add, Mul, Max or Min.
/// A place that no index names holds the function's identity. With Add it is the adjoint of Gather.
class Scatter final : public LinearOp {
 public:
  Scatter(Fn fn, int64_t axis, int64_t length) : fn(fn), axis(axis), length(length) {}
  std::string_view name() const override { return "Scatter"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const Fn fn;
  const int64_t axis, length;
};

/// Maps int64 indices in [-length, length) to [0, length), and rejects the rest when it runs.
class WrapIndex final : public Op {
 public:
  explicit WrapIndex(int64_t length) : length(length) {}
  std::string_view name() const override { return "WrapIndex"; }
  std::string attributes() const override { return std::to_string(length); }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;

  const int64_t length;
};

/// The check that every indexing op makes: negative indices count from the end, and others out of range are rejected.
int64_t checked_index(int64_t index, int64_t length);

// Indices may have any integer dtype.
Value gather(const Value& x, const Value& indices, int64_t axis);
Value scatter(Fn fn, const Value& updates, const Value& indices, int64_t axis, int64_t length);
Value wrap_index(const Value& indices, int64_t length);

/// Positions in the flattened `shape`: on `axis` the index, and on each other axis the index's own place.
Value flat_positions(const Shape& shape, const Value& indices, int64_t axis);

/// NumPy's take_along_axis: the result has the indices' shape.
Value take_along_axis(const Value& x, const Value& indices, int64_t axis);

/// Bool, with a new last axis. An index outside [0, depth) gives a row of false.
Value one_hot(const Value& indices, int64_t depth);

}  // namespace burnish::ir
