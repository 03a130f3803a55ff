#pragma once

#include <functional>
#include <memory>

#include "distributed/group.h"
#include "feed/batch.h"
#include "model/stored_form.h"
#include "runtime/function.h"
#include "train/step/memory_fit.h"
#include "train/step/optimizer.h"

namespace burnish::train {

/// What is minimised: the sum of the loss over a step's samples, divided by its count.
struct Objective {
  using Predict = std::function<ir::Values(const ir::Values& weights, const ir::Values& inputs, ir::Reader&)>;

  Predict predict;

  /// Gives real scalars: the sum, the count, and any other sums to report. Sums, not means, so that micro-batches add
  /// up exactly.
  std::function<ir::Values(const ir::Values& predictions, const ir::Values& targets)> loss;

  /// The divisor where the count is less. With a divisor of zero there is no update.
  double least_divisor = 0;

  /// The loss of a batch is not the sum of its micro-batches', even if the predictions keep their samples apart.
  bool couples_samples = false;
};

using Batch = feed::BatchArrays;

/// The mean loss of a step from before its update, and then the objective's other sums over the same divisor.
using StepLoss = std::vector<double>;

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

  /// Before `prepare`. With none, only what the host has left is a limit.
  void set_budget(const MemoryBudget& budget);

  /// Compiles for batches like this one, and for the largest if that is known. Gives what training will hold, or
  /// rejects what cannot be made to fit. This settles how the weights are stored and how batches are cut.
  /// Without `accumulates`, only `take` may be used. About `shapes` plans will be needed in all.
  StepMemory prepare(const Batch& batch, bool accumulates = true, const Batch* largest = nullptr, int64_t shapes = 1);
  bool is_prepared() const;

  /// The weights to validate and save, which are their moving average if there is one, and the forms that they are in.
  /// The next update changes them.
  Arrays stored_weights() const;
  std::vector<model::StoredForm> forms() const;

  /// Gradient accumulation: adds a batch's gradient to the one that the next update uses.
  void accumulate(const Batch& batch);

  /// Forgets what has accumulated.
  void discard();

  /// Updates the weights from what has accumulated. If its loss is not finite, they stay as they were.
  StepLoss update(double learning_rate);

  /// Accumulates an update's last batch, and updates. Where a device does that by itself, `meanwhile` is called while
  /// it works, and may `upload` the next batch.
  StepLoss take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile = {});

  /// Gives the batch to pass to the next `take`.
  const Batch& upload(const Batch& batch);

  /// The arrays may be the step's own, which the next update changes.
  StepState state() const;
  void restore(const StepState& state);

  /// Frees the gradients, the optimizer's state and the plans. Only the weights may be asked for afterwards.
  void finish();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace burnish::train
