#pragma once

#include <functional>
#include <memory>

#include "distributed/group.h"
#include "runtime/function.h"
#include "train/optimizer.h"

namespace burnish::train {

/// What is minimised: the sum of the loss over a batch, divided by its count.
struct Objective {
  using Predict = std::function<ir::Values(const ir::Values& weights, const ir::Values& inputs, ir::Reader&)>;

  Predict predict;

  /// Gives two real scalars: the sum and the count. Sums, not means, so that the slices of a batch add up exactly.
  std::function<ir::Values(const ir::Values& predictions, const ir::Values& targets)> loss;

  /// The loss of a batch is not the sum of its slices', whatever a test of the predictions says.
  bool mixes_samples = false;

  /// What validation predicts with, where that is not `predict`.
  Predict infer;
};

/// The first axis of each array is the sample.
struct Batch {
  Arrays inputs, targets;
};

/// All that a step carries from one update to the next, on the host and in the weights' given axis orders.
struct StepState {
  std::vector<Arrays> slots;  // the weights, unrounded, and then each of the optimizer's `state_names`
  int64_t updates = 0;
};

/// The compiled training step. It owns the weights and the optimizer's state.
class Step {
 public:
  /// There is a rule for each weight. The weights are copied, and the arrays given
  /// are released one by one as that happens.
  Step(Objective objective, Arrays weights, std::vector<WeightRule> rules, const Optimizer& optimizer,
       const runtime::Target& target);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  /// Makes this one of several replicas, whose updates are from the gradients of all. Each must then be prepared with
  /// the same batch, and make the same updates.
  void join(distributed::Group& replicas);

  /// Compiles for batches like this one, and gives the bytes that training will hold in all.
  /// Without `accumulates`, only `take` may be used.
  size_t prepare(const Batch& batch, bool accumulates = true);

  /// The weights themselves, in the forms that the step keeps them in. The next update changes them.
  const Arrays& stored_weights() const;

  /// The objective's predictions from values of those forms, so that validation needs no copy. Call `prepare` first.
  ir::Values predict(const ir::Values& stored, const ir::Values& inputs, ir::Reader& reader) const;

  /// Adds a batch's gradient to the one that the next update uses.
  void accumulate(const Batch& batch);

  /// Updates the weights from what has accumulated, and gives its mean loss from before the update.
  /// If that is not finite, the weights stay as they were.
  double update(double learning_rate);

  /// Accumulates an update's last batch, and updates. Where a device does that by itself, `meanwhile` is called while
  /// it works, and may `upload` the next batch.
  double take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile = {});

  /// Gives the batch to pass to the next `take`.
  const Batch& upload(const Batch& batch);

  /// Call `prepare` first. The arrays may be the step's own, which the next update changes.
  StepState state() const;
  void restore(const StepState& state);

  /// Frees the gradients, the optimizer's state and the plans. Only `weights` may be called afterwards.
  void finish();

  /// Copies of the weights as they are now, in the dtypes and layouts that they were given in.
  Arrays weights() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace burnish::train
