#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// One Adam update of one weight: (the operands below) -> the new (weight, mean, variance).
/// The gradient is the sum of the last operands, one per replica, so that reducing them costs no pass of its own.
class AdamUpdate final : public Op {
 public:
  enum Position : uint8_t {
    kWeight,
    kMean,
    kVariance,
    // Scalars.
    kGradientScale,
    kCoupledDecay,    // added to the gradient, times the weight
    kRetention,       // what decoupled decay leaves of the weight
    kStepSize,        // the learning rate over the mean's bias correction
    kDeviationScale,  // one over the root of the variance's bias correction
    kFirstGradient,
  };

  /// What is known of a row of a matrix, which spares work and changes no result.
  enum class RowState : uint8_t {
    AtRest,    // its gradient, its moments and the coupled decay are zero
    Coasting,  // its gradient is zero
    Touched,
  };

  /// With `has_row_states`, a vector of those follows the gradients.
  AdamUpdate(double beta1, double beta2, double epsilon, bool has_row_states = false)
      : beta1(beta1), beta2(beta2), epsilon(epsilon), has_row_states(has_row_states) {}
  std::string_view name() const override { return "AdamUpdate"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override { return {3, inputs[kWeight]}; }
  Values decompose(const Values& inputs) const override;

  const double beta1, beta2, epsilon;
  const bool has_row_states;
};

}  // namespace burnish::ir
