#pragma once

#include <functional>

#include "graph/graph.h"

namespace burnish::ir {

/// A loop that carries state. Its operands are the initial carries, then sequences with a first axis of `length`, then
/// values that every step sees whole. The body takes the same, with one row of each sequence, and gives the next
/// carries and then one row of each stacked result. The op gives the last carries, and then the stacked results.
///
/// `reversed` visits the rows from the last to the first; each result's row stays at the place of its step.
/// The body reads nothing but its parameters and constants.
class Scan final : public Op {
 public:
  Scan(Graph body, size_t carries, size_t sequences, int64_t length, bool reversed);
  std::string_view name() const override { return "Scan"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;
  Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const override;
  Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                  const Values& cotangents) const override;

  const Graph body;
  const size_t carries, sequences;
  const int64_t length;
  const bool reversed;

 private:
  Values carries_before_each_step(const Values& inputs, const Values& outputs) const;

  uint64_t serial_;  // tells bodies apart
};

/// From the carries and one row of each sequence: the next carries, of the same types, and then any rows to stack.
using ScanStep = std::function<Values(const Values& carries, const Values& rows)>;

/// The last carries, and then the stacked rows. `step` is called once, and may use any value from outside: what does
/// not depend on its arguments is computed before the loop, and derivatives flow into it.
///
/// Reverse mode needs each step's carries. It runs the loop again for them, unless every carry is also stacked.
Values scan(const Values& initial, const Values& sequences, int64_t length, bool reversed, const ScanStep& step);

}  // namespace burnish::ir
