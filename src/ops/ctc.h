#pragma once

#include "graph/node.h"

namespace burnish::ir {

struct CtcAlphabet {
  int64_t symbols, blank;
};

/// The operands are (scores, int64 targets, frames, lengths). A frame has a score for the blank, and then one for each
/// of the sample's labels.
class CtcOp : public Op {
 public:
  explicit CtcOp(CtcAlphabet alphabet) : alphabet(alphabet) {}
  std::string attributes() const override;
  bool keeps_rows_apart() const override { return true; }

  const CtcAlphabet alphabet;
};

class CtcLoss final : public CtcOp {
 public:
  using CtcOp::CtcOp;
  std::string_view name() const override { return "CtcLoss"; }
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, {inputs[0].shape[0]}}}; }
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
};

/// Of each sample's loss, for its scores.
class CtcGradient final : public CtcOp {
 public:
  using CtcOp::CtcOp;
  std::string_view name() const override { return "CtcGradient"; }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
};

/// Connectionist temporal classification: for each sample, minus the log of the probability of all the ways in which
/// its frames spell its target. The result is [samples], and infinite with a zero gradient where there is no way.
///
/// `log_probabilities` is [samples, frames, symbols] and `targets` [samples, longest]. `frames` and `lengths` say how
/// many of each sample's frames and labels count. It has first derivatives only.
Value ctc(const Value& log_probabilities, const Value& targets, const Value& frames, const Value& lengths,
          int64_t blank);

}  // namespace burnish::ir
