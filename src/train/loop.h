#pragma once

#include "train/checkpoints.h"
#include "train/schedule.h"

namespace burnish::train {

/// One replica's training run.
class Loop {
 public:
  /// Rejects a bad schedule, and checkpoints or other replicas that are of another run. With either of those, make it
  /// before the task gives up its learner.
  explicit Loop(Task& task, distributed::Group& replicas = distributed::alone());

  TrainResult run(Learner& learner);

  /// The network that a run gives: the best that early stopping saw, or else the learner's.
  Network outcome(const Learner& learner) const;

  /// Fails if training left NaN or infinity in a weight, which the last update can do with no loss to show it.
  void require_finite(const Network& trained, int64_t steps) const;

 private:
  using Rows = std::span<const int64_t>;

  void start(Step& step);
  StepReport take_step(Step& step);
  double learn_from(Step& step, Rows rows, Rows next_rows, const StepReport& report);
  Rows rows_from(int64_t first) const;
  std::vector<Rows> own_pieces(Rows rows) const;
  void validate(Learner& learner, int64_t epoch);
  void save(const Step& step);

  Task& task_;
  distributed::Group& replicas_;
  const TrainOptions& options_;
  Examples& examples_;
  TrainPlan plan_;
  int64_t steps_per_epoch_;
  bool needs_whole_pieces_;
  Schedule schedule_;
  std::optional<Checkpoints> checkpoints_;
  Standing standing_;
  int64_t saved_step_ = 0;
  int64_t shuffled_epoch_ = 0;
  const Batch* uploaded_ = nullptr;  // the next step's, if a device already has it
};

}  // namespace burnish::train
