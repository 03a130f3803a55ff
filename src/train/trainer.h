#pragma once

#include "train/setup.h"
#include "train/step/step.h"

namespace burnish::train {

/// The batches whose gradients make one step. Each stays as it is until the next is asked for.
struct StepBatches {
  size_t count = 0;
  std::function<const feed::Batch&(size_t position)> at;

  /// The first batch of the step after, for a device to load meanwhile. It may be null, or give null.
  std::function<const feed::Batch*()> following;
};

struct Loss {
  double mean = 0;

  /// Empty for a loss of one term.
  std::map<std::string, double> terms;
};

/// Owns a model's parameters, the optimizer's state and the compiled step. It needs no data set, and lasts for as many
/// steps as its user takes. Each replica has one, and all make the same calls.
class Trainer {
 public:
  /// Takes the trainable weights out of the setup's network, so that they are held once. It keeps no data.
  explicit Trainer(Setup setup, distributed::Group& replicas = distributed::alone());
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  const tasks::Pipeline& pipeline() const { return setup_.pipeline; }
  const model::Network& structure() const { return setup_.network; }
  const std::vector<size_t>& trainable() const { return setup_.trainable; }
  const Optimizer& optimizer() const { return setup_.optimizer; }
  const MemoryBudget& budget() const { return setup_.memory; }

  /// Before `prepare`: holds a large model's frozen matrices in bfloat16, where that loses no bit. It saves memory only
  /// if nothing else holds them.
  void halve_frozen_weights();

  /// Compiles for batches like this one, and gives what a step holds. Rejects
  /// what cannot be made to fit. Every replica must give the same. Without `accumulates`, each step must be one batch.
  /// The rest is as for a Step.
  StepMemory prepare(const feed::Batch& batch, bool accumulates = true, const feed::Batch* largest = nullptr,
                     int64_t shapes = 1);

  /// One update, and the loss from before it. If that is not finite, or a batch is rejected, nothing changes.
  Loss step(const StepBatches& batches, double learning_rate);

  /// The default rate, lowered for as long as a trial step on these batches makes their loss much worse.
  double tried_rate(const StepBatches& batches, const Notes& notes);

  /// A batch's loss with the weights as they are, outside training.
  double measure(const feed::Batch& batch) const;

  int64_t steps() const { return steps_; }

  /// The weights as they are, with no copy: the next step changes them.
  model::Session session() const;

  /// The same, with a copy of those that train.
  model::Session snapshot() const;

  /// The weights that train, in the forms and the place that the step keeps them in.
  Arrays stored_weights() const { return step_->stored_weights(); }

  /// Copies of the weights that train, in their files' dtypes and layouts.
  Arrays weights() const;

  /// Its arrays may be the trainer's own, which the next step changes.
  StepState state() const { return step_->state(); }
  StepState copied_state() const;
  void restore(const StepState& state, int64_t steps);

  /// Gives up all that it holds for the model to save. `weights`, unless empty, replace those that train.
  model::Network finish(const Arrays& weights = {});

 private:
  Objective objective() const;
  const Batch& with_extras(const feed::Batch& batch, int64_t step);
  std::vector<double> totals_of(const feed::Batch& batch, data::Purpose purpose) const;
  void count_divisors(const StepBatches& batches);
  StepLoss update_from(const StepBatches& batches, double learning_rate);

  Setup setup_;
  distributed::Group& replicas_;
  std::unique_ptr<Step> step_;
  mutable std::optional<model::Session> session_;
  int64_t steps_ = 0;
  std::vector<double> divisors_;     // of the step being taken, where the loss's terms have their own
  Batch extended_;                   // a batch with its random keys and those divisors
  const Batch* uploaded_ = nullptr;  // the next step's batch, if a device has it already
};

}  // namespace burnish::train
