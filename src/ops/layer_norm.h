#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// (x, scale, bias) -> (y, mean, inverse standard deviation), along the last axis. Scale and bias are vectors, and the
/// statistics keep that axis with length one.
class LayerNorm final : public Op {
 public:
  explicit LayerNorm(double epsilon) : epsilon(epsilon) {}
  std::string_view name() const override { return "LayerNorm"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;
  Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                  const Values& cotangents) const override;

  const double epsilon;
};

/// (x, scale, mean, inverse standard deviation, y's cotangent) -> the cotangents of (x, scale, bias).
class LayerNormBackward final : public Op {
 public:
  std::string_view name() const override { return "LayerNormBackward"; }
  Types infer(const Types& inputs) const override { return {inputs[0], inputs[1], inputs[1]}; }
  Values decompose(const Values& inputs) const override;
};

struct Normalized {
  Value y, mean, inverse_deviation;
};
Normalized layer_norm(const Value& x, const Value& scale, const Value& bias, double epsilon);

}  // namespace burnish::ir
