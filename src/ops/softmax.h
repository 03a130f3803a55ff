#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// Softmax, or its logarithm, along the last axis.
class Softmax final : public Op {
 public:
  explicit Softmax(bool logarithm, bool guarded = false) : logarithm(logarithm), guarded(guarded) {}
  std::string attributes() const override { return guarded ? "guarded" : ""; }
  std::string_view name() const override { return logarithm ? "LogSoftmax" : "Softmax"; }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;
  Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                  const Values& cotangents) const override;

  const bool logarithm;

  /// A row that would be NaN, as one of nothing but minus infinity would, is zero.
  const bool guarded;
};

/// (Softmax's result, its cotangent) -> the cotangent of its operand.
class SoftmaxBackward final : public Op {
 public:
  explicit SoftmaxBackward(bool logarithm) : logarithm(logarithm) {}
  std::string_view name() const override { return logarithm ? "LogSoftmaxBackward" : "SoftmaxBackward"; }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  Values decompose(const Values& inputs) const override;

  const bool logarithm;
};

Value softmax(const Value& x, int64_t axis);
Value log_softmax(const Value& x, int64_t axis);

/// log(sum(exp(x))), with no overflow, and right where elements are infinite.
Value log_sum_exp(const Value& x, const Axes& axes, bool keep_axes = false);

}  // namespace burnish::ir
