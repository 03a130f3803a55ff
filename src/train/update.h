#pragma once

#include "runtime/function.h"
#include "train/optimizer.h"

namespace burnish::train {

/// The reduce and update programs, fused: sums the replicas' gradients, scales and clips them, and changes the weights
/// and the optimizer's state in place.
class Update {
 public:
  /// The weights are shared, not copied.
  Update(const Optimizer& optimizer, const Arrays& weights, std::vector<WeightRule> rules,
         const runtime::Target& target);
  Update(const Update&) = delete;
  Update& operator=(const Update&) = delete;

  /// `gradients[replica][weight]` are sums over `count` samples.
  void apply(const std::vector<const Arrays*>& gradients, double count, double learning_rate);

  size_t state_bytes() const;

 private:
  enum Scalar : uint8_t { kInverseCount, kLearningRate, kStepSize, kDeviationScale, kScalars };

  ir::Values build(const ir::Values& inputs) const;

  Optimizer optimizer_;
  std::vector<WeightRule> rules_;
  size_t slots_;  // the weight and its state
  int64_t steps_ = 0;
  Arrays inputs_, outputs_;  // each weight's slots, then the scalars, then the gradients
  runtime::Function function_;
};

}  // namespace burnish::train
