#pragma once

#include "graph/elementwise.h"
#include "graph/linear.h"

namespace burnish::ir {

/// Folds axes with Add, Mul, Max or Min. They stay, with length one.
class Reduce final : public LinearOp {
 public:
  Reduce(Fn fn, Axes axes) : fn(fn), axes(std::move(axes)) {}
  std::string_view name() const override { return "Reduce"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const Fn fn;
  const Axes axes;  // sorted
};

/// Running sums along an axis, each including its own element.
class CumulativeSum final : public LinearOp {
 public:
  explicit CumulativeSum(int64_t axis) : axis(axis) {}
  std::string_view name() const override { return "CumulativeSum"; }
  std::string attributes() const override { return std::to_string(axis); }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const int64_t axis;
};

/// The int64 positions of the `count` largest or smallest elements along the last axis, in order.
/// Of equal elements the first comes first, and NaN counts as the largest.
class TopPositions final : public Op {
 public:
  TopPositions(int64_t count, bool largest) : count(count), largest(largest) {}
  std::string_view name() const override { return "TopPositions"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;

  const int64_t count;
  const bool largest;
};

/// Fills `array` with the value that Add, Mul, Max or Min leaves unchanged.
void fill_with_identity(const Array& array, Fn fn);

/// An empty list of axes reduces nothing.
Value reduce(Fn fn, const Value& x, Axes axes, bool keep_axes = false);
Value sum(const Value& x, const Axes& axes, bool keep_axes = false);
Value sum(const Value& x);
Value mean(const Value& x, const Axes& axes, bool keep_axes = false);
Value cumulative_sum(const Value& x, int64_t axis);
Value top_positions(const Value& x, int64_t axis, int64_t count, bool largest);
Value argmax(const Value& x, int64_t axis, bool keep_axis = false);

}  // namespace burnish::ir
