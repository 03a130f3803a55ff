#pragma once

#include <exception>

#include "train/checkpoints.h"
#include "train/samplers.h"
#include "train/schedule.h"

namespace burnish::train {

/// How a loop ended. Every way out of it gives one, a failure too.
struct Ending {
  Progress progress;

  /// Null unless the run failed.
  std::exception_ptr failure;

  /// False if the trainer's weights have diverged, so that only early stopping's copy is worth keeping.
  bool has_good_weights = true;

  /// True if the newest checkpoint is of the last step.
  bool is_checkpointed = false;

  /// True if the run ended as it was told to, where more steps would have helped.
  bool was_still_improving = false;
};

/// One replica's steps, epochs, validations and checkpoints.
struct Loop {
  const TrainOptions& options;
  Trainer& trainer;
  Sampler& sampler;
  Schedule schedule;

  /// Where the run ends: at the first of these.
  Pacer::Plan pacing;
  int64_t last_epoch = INT64_MAX;

  /// These may be null.
  std::function<Score()> validate;
  std::function<bool(const Progress&)> save_checkpoint;

  distributed::Group& replicas;

  /// `progress` is that of the run which is resumed, if any.
  Ending run(Progress progress) const;
};

/// True if `score` beats `best` on the task's main metric, or equals it with a lower loss.
bool is_better(const Score& score, const Score& best);

/// True if the main metric has fallen by more than chance explains, and by enough to matter.
bool is_far_worse(const Score& after, const Score& before);

}  // namespace burnish::train
