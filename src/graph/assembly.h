#pragma once

#include "graph/views.h"

namespace burnish::ir {

/// Zeros of a shape, with the operand placed in a region: the adjoint of Slice.
class Embed final : public LinearOp {
 public:
  Embed(Region region, Shape shape) : region(std::move(region)), shape(std::move(shape)) {}
  std::string_view name() const override { return "Embed"; }
  std::string attributes() const override { return region.text() + " in " + to_string(shape); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Value adjoint(const Values&, const Value& cotangent) const override { return slice(cotangent, region); }

  const Region region;
  const Shape shape;
};

class Concat final : public Op {
 public:
  explicit Concat(int64_t axis) : axis(axis) {}
  std::string_view name() const override { return "Concat"; }
  std::string attributes() const override { return std::to_string(axis); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
  Values transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const override;

  /// Where each operand lies in the result.
  std::vector<Region> regions(const Types& inputs) const;

  const int64_t axis;
};

Value embed(const Value& x, const Region& region, const Shape& shape);

/// Pads each axis with zeros. A negative amount crops.
Value pad(const Value& x, const Axes& before, const Axes& after);
Value concat(const Values& parts, int64_t axis);

/// Joins along a new axis.
Value stack(Values parts, int64_t axis);

}  // namespace burnish::ir
