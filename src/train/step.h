#pragma once

#include <functional>
#include <memory>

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

  /// Compiles for batches like this one, and gives the bytes that training will hold in all.
  size_t prepare(const Batch& batch);

  /// The weights themselves, in the forms that the step keeps them in. The next update changes them.
  const Arrays& stored_weights() const;

  /// The objective's predictions from values of those forms, so that validation needs no copy. Call `prepare` first.
  ir::Values predict(const ir::Values& stored, const ir::Values& inputs, ir::Reader& reader) const;

  /// Adds a batch's gradient to the one that the next update uses.
  void accumulate(const Batch& batch);

  /// Updates the weights from what has accumulated, and gives its mean loss from before the update.
  /// If that is not finite, the weights stay as they were.
  double update(double learning_rate);

  /// Frees the gradients, the optimizer's state and the plans. Only `weights` may be called afterwards.
  void finish();

  /// Copies of the weights as they are now, in the dtypes and layouts that they were given in.
  Arrays weights() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace burnish::train
