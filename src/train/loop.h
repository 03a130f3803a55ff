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

  /// Fails if training left NaN or infinity in a weight, which the last update can do with no loss to show it.
  void require_finite(const Network& trained, int64_t steps) const;

 private:
  double take_step(Step& step, std::span<const int64_t> rows, int64_t number, double rate);
  std::optional<Score> validate(const Learner& learner, int64_t step, int64_t epoch);

  const TrainOptions& options_;
  Optimizer optimizer_;
  Examples examples_;
  std::optional<Examples> validation_;
  std::vector<size_t> chosen_;
  TrainPlan plan_;
  Schedule schedule_;
};

}  // namespace burnish::train
