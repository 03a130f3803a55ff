#pragma once

#include "graph/linear.h"
#include "graph/window.h"

namespace burnish::ir {

/// x -> (the largest element of each window, its int32 tap). Channels last.
/// The first of equal elements wins, NaN beats all, and a window wholly in the padding has tap -1.
class MaxPool final : public Op {
 public:
  explicit MaxPool(Window window) : window(std::move(window)) {}
  std::string_view name() const override { return "MaxPool"; }
  std::string attributes() const override { return window.text(); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;

  const Window window;
};

/// x -> the sum of each window. With MaxPool's taps as a second operand, only the chosen tap of each counts.
/// `spreads` makes it the adjoint, from the pooled shape back to `x_shape`.
class SumPool final : public LinearOp {
 public:
  SumPool(Window window, Shape x_shape, bool spreads)
      : window(std::move(window)), x_shape(std::move(x_shape)), spreads(spreads) {}
  std::string_view name() const override { return spreads ? "Unpool" : "SumPool"; }
  std::string attributes() const override { return to_string(x_shape) + " " + window.text(); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const Window window;
  const Shape x_shape;
  const bool spreads;
};

struct Pooled {
  Value values, taps;
};
Pooled max_pool(const Value& x, const Window& window);
Value sum_pool(const Value& x, const Window& window);

/// The element of each window of x at the tap that `max_pool` chose.
Value pool_at_taps(const Value& x, const Value& taps, const Window& window);

}  // namespace burnish::ir
