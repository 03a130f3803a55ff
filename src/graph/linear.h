#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// A primitive that is linear in its first operand. Any others are indices, which have no derivative.
class LinearOp : public Op, public std::enable_shared_from_this<LinearOp> {
 public:
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
  Values transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const final;

 protected:
  /// The first operand's cotangent.
  virtual Value adjoint(const Values& inputs, const Value& cotangent) const = 0;
};

/// A primitive that is linear in each of its two operands while the other is held.
class BilinearOp : public Op, public std::enable_shared_from_this<BilinearOp> {
 public:
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const final;
  Values transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const final;

 protected:
  /// The cotangent of operand `position`, given the other operand.
  virtual Value adjoint(size_t position, const Value& other, const Value& cotangent) const = 0;
};

/// The sum of two tangents, either of which may be absent.
Value accumulate(const Value& a, const Value& b);

/// Zeros in place of an absent tangent.
Value or_zeros(const Value& tangent, const Type& type);

}  // namespace burnish::ir
