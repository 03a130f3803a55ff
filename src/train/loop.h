#pragma once

#include "train/learner.h"
#include "train/schedule.h"

namespace burnish::train {

/// One training run.
class Loop {
 public:
  /// Rejects bad options and data, and does not keep the network. `validation` may be null.
  Loop(const Network& network, const data::Table& data, const data::Table* validation, const TrainOptions& options);

  /// Hand over the only copy of the network, so that its weights are not held twice.
  Learner learner_for(Network network) const;

  TrainResult run(Learner& learner);

  /// The network that a run gives: the best that early stopping saw, or else the learner's.
  Network outcome(const Learner& learner) const;

  /// Fails if training left NaN or infinity in a weight, which the last update can do with no loss to show it.
  void require_finite(const Network& trained, int64_t steps) const;

 private:
  double take_step(Step& step, std::span<const int64_t> rows, int64_t number, double rate);
  void validate(const Learner& learner, int64_t epoch, TrainResult& result);

  const TrainOptions options_;
  Optimizer optimizer_;
  Examples examples_;
  std::optional<Examples> validation_;
  std::vector<size_t> chosen_;
  TrainPlan plan_;
  Schedule schedule_;
  std::optional<Network> best_;
};

}  // namespace burnish::train
