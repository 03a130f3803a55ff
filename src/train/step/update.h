#pragma once

#include <span>

#include "runtime/function.h"
#include "train/step/table_rows.h"

namespace burnish::train {

/// What the optimizer keeps for each weight, by the names that checkpoints give it. A moving average is last.
std::vector<std::string> state_names(const Optimizer& optimizer);

/// The reduce and update programs, fused: sums the replicas' gradients, scales and clips them, and changes the weights
/// and the optimizer's state in place.
class Update {
 public:
  /// The weights, and the states of the tables' rows, are shared and not copied.
  Update(const Optimizer& optimizer, const Arrays& weights, std::vector<WeightRule> rules,
         const std::vector<TableRows>& tables, const runtime::Target& target);
  Update(const Update&) = delete;
  Update& operator=(const Update&) = delete;

  /// `gradients[replica][weight]` are sums over `count` samples.
  void apply(const std::vector<const Arrays*>& gradients, double count, double learning_rate);

  /// Slot 0 is the weight itself, and the others are its state.
  const Array& slot(size_t weight, size_t number) const { return inputs_[weight * slots_ + number]; }
  size_t weight_count() const { return rules_.size(); }
  size_t slots() const { return slots_; }

  /// How many updates have been made.
  int64_t steps() const { return steps_; }
  void set_steps(int64_t steps) { steps_ = steps; }

  // The rest is for a program that has the update inside it. Its first inputs are these arguments, and its first
  // outputs overwrite the slots among them.
  std::span<const Array> arguments(double learning_rate);
  size_t argument_count() const { return rules_.size() * slots_ + kScalars + tables_.size(); }
  std::vector<int> overwrites() const;
  ir::Values weights_among(const ir::Values& arguments) const;

  /// The new slots, which are the old ones if the loss is not finite or the count is zero.
  ir::Values trace(ir::Values arguments, const ir::Values& gradients, const ir::Value& loss,
                   const ir::Value& count) const;

 private:
  enum Scalar : uint8_t { kInverseCount, kLearningRate, kStepSize, kDeviationScale, kAverageShare, kScalars };

  ir::Values build(const ir::Values& inputs) const;

  Optimizer optimizer_;
  std::vector<WeightRule> rules_;
  size_t slots_;                // the weight and its state
  std::vector<size_t> tables_;  // the weights whose rows have states
  int64_t steps_ = 0;
  Arrays inputs_, outputs_;  // each weight's slots, the scalars, the rows' states, and the gradients
  runtime::Function function_;
};

}  // namespace burnish::train
