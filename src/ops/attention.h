#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// softmax(queries · keys * factor + bias) · values, for a back end that never holds all of the scores.
/// The operands have the same batch axes. Keys are [..., width, length], as the product takes them. The factor and the
/// bias have the scores' shape, and are usually broadcasts: together they stand for any scaling and any mask.
class Attention final : public Op {
 public:
  enum Position : uint8_t { kQueries, kKeys, kValues, kFactor, kBias, kOperands };

  explicit Attention(bool guarded) : guarded(guarded) {}
  std::string_view name() const override { return "Attention"; }
  std::string attributes() const override { return guarded ? "guarded" : ""; }
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;
  Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                  const Values& cotangents) const override;

  /// As Softmax's.
  const bool guarded;
};

/// (Attention's operands, its result's cotangent) -> the cotangents of the queries, the keys as [..., length, width],
/// the values and, if asked for, the bias. It computes the scores again.
class AttentionBackward final : public Op {
 public:
  AttentionBackward(bool guarded, bool gives_bias) : guarded(guarded), gives_bias(gives_bias) {}
  std::string_view name() const override { return "AttentionBackward"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  Values decompose(const Values& inputs) const override;

  const bool guarded, gives_bias;
};

}  // namespace burnish::ir
