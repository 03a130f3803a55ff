#include "ops/adam.h"

#include "core/errors.h"
#include "graph/elementwise.h"

namespace burnish::ir {

std::string AdamUpdate::attributes() const {
  return fmt::format("{} {} {}{}", beta1, beta2, epsilon, has_row_states ? " by rows" : "");
}

Values AdamUpdate::decompose(const Values& inputs) const {
  Value total = inputs[kFirstGradient];
  for (size_t i = kFirstGradient + 1; i < inputs.size() - (has_row_states ? 1 : 0); ++i) total = total + inputs[i];
  const Value gradient = total * inputs[kGradientScale] + inputs[kWeight] * inputs[kCoupledDecay];
  const Value mean = beta1 * inputs[kMean] + (1 - beta1) * gradient;
  const Value variance = beta2 * inputs[kVariance] + (1 - beta2) * gradient * gradient;
  const Value change = inputs[kStepSize] * mean / (sqrt(variance) * inputs[kDeviationScale] + epsilon);
  return {inputs[kWeight] * inputs[kRetention] - change, mean, variance};
}

}  // namespace burnish::ir
