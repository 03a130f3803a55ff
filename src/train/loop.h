#pragma once

#include "train/schedule.h"
#include "train/task.h"

namespace burnish::train {

/// One training run.
class Loop {
 public:
  /// Rejects a bad schedule.
  explicit Loop(Task& task);

  TrainResult run(Learner& learner);

  /// The network that a run gives: the best that early stopping saw, or else the learner's.
  Network outcome(const Learner& learner) const;

  /// Fails if training left NaN or infinity in a weight, which the last update can do with no loss to show it.
  void require_finite(const Network& trained, int64_t steps) const;

 private:
  double take_step(Step& step, std::span<const int64_t> rows, const StepReport& report);
  void validate(const Learner& learner, int64_t epoch, TrainResult& result);

  Task& task_;
  const TrainOptions& options_;
  Examples& examples_;
  TrainPlan plan_;
  Schedule schedule_;
  std::optional<Network> best_;
};

}  // namespace burnish::train
