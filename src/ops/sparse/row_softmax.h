#pragma once

#include "ops/sparse/matrix.h"

namespace burnish::ir {

/// A softmax over the entries of each row.
class SparseSoftmax final : public Op {
 public:
  explicit SparseSoftmax(csr::PatternPtr pattern) : pattern(std::move(pattern)) {}
  std::string_view name() const override { return "SparseSoftmax"; }
  std::string attributes() const override { return "pattern=" + std::to_string(pattern->id); }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  Values decompose(const Values& inputs) const override;
  Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                  const Values& cotangents) const override;

  const csr::PatternPtr pattern;
};

/// (y, dy) -> dx.
class SparseSoftmaxBackward final : public Op {
 public:
  explicit SparseSoftmaxBackward(csr::PatternPtr pattern) : pattern(std::move(pattern)) {}
  std::string_view name() const override { return "SparseSoftmaxBackward"; }
  std::string attributes() const override { return "pattern=" + std::to_string(pattern->id); }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  Values decompose(const Values& inputs) const override;

  const csr::PatternPtr pattern;
};

/// A place with no entry counts as minus infinity. Repeated columns are summed first, and so become one.
Sparse softmax(const Sparse& x);

}  // namespace burnish::ir
