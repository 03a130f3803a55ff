#pragma once

#include "core/layout.h"
#include "graph/linear.h"

namespace burnish::ir {

/// A primitive that only re-addresses its operand, so a kernel can often read through it with no copy.
class View : public LinearOp {
 public:
  /// The result's layout in the operand's buffer. Empty where strides cannot describe it.
  virtual std::optional<Layout> layout(const Layout& operand) const = 0;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const final;
};

class Reshape final : public View {
 public:
  explicit Reshape(Shape shape) : shape(std::move(shape)) {}
  std::string_view name() const override { return "Reshape"; }
  std::string attributes() const override { return to_string(shape); }
  Types infer(const Types& inputs) const override;
  std::optional<Layout> layout(const Layout& operand) const override { return operand.reshaped(shape); }
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const Shape shape;
};

/// Stretches axes of length one. The rank stays.
class Broadcast final : public View {
 public:
  explicit Broadcast(Shape shape) : shape(std::move(shape)) {}
  std::string_view name() const override { return "Broadcast"; }
  std::string attributes() const override { return to_string(shape); }
  Types infer(const Types& inputs) const override;
  std::optional<Layout> layout(const Layout& operand) const override { return operand.broadcast(shape); }
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const Shape shape;
};

class Transpose final : public View {
 public:
  explicit Transpose(Axes order) : order(std::move(order)) {}
  std::string_view name() const override { return "Transpose"; }
  std::string attributes() const override { return to_string(order); }
  Types infer(const Types& inputs) const override;
  std::optional<Layout> layout(const Layout& operand) const override { return operand.transposed(order); }
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const Axes order;
};

/// On each axis, `lengths` elements from `starts`, `steps` apart. Steps may be negative.
struct Region {
  Axes starts, steps;
  Shape lengths;

  static Region whole(const Shape& shape);
  void require_within(const Shape& shape) const;
  Layout in(const Layout& layout) const { return layout.sliced(starts, steps, lengths); }
  Region transposed(const Axes& order) const;
  std::string text() const;
  bool operator==(const Region&) const = default;
};

class Slice final : public View {
 public:
  explicit Slice(Region region) : region(std::move(region)) {}
  std::string_view name() const override { return "Slice"; }
  std::string attributes() const override { return region.text(); }
  Types infer(const Types& inputs) const override;
  std::optional<Layout> layout(const Layout& operand) const override { return region.in(operand); }
  Value adjoint(const Values& inputs, const Value& cotangent) const override;

  const Region region;
};

// Each of these returns its operand where it would change nothing, and merges with a view of its own kind.

/// One length may be -1, for "the rest".
Value reshape(const Value& x, Shape shape);
Value expand_dims(const Value& x, int64_t axis);
Value squeeze(const Value& x, int64_t axis);

/// By NumPy's rule.
Value broadcast_to(const Value& x, const Shape& shape);
Value transpose(const Value& x, const Axes& order);
Value move_axis(const Value& x, int64_t from, int64_t to);

/// Swaps the last two axes.
Value matrix_transpose(const Value& x);
Value slice(const Value& x, const Region& region);
Value slice(const Value& x, int64_t axis, int64_t start, int64_t length, int64_t step = 1);
Value reverse(const Value& x, int64_t axis);

}  // namespace burnish::ir
