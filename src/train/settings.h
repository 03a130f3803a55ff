#pragma once

#include "burnish/training.h"
#include "tasks/job.h"
#include "train/step/optimizer.h"

namespace burnish::train {

/// Rejects options that are out of range or contradict each other.
void require_sound(const TrainOptions& options, bool has_validation_data);

/// With the task's defaults for all that is unset but the warm-up, which needs the number of steps.
TrainOptions with_defaults(TrainOptions options, const tasks::TrainingDefaults& defaults, bool knows_length);

/// Rejects an unknown name, and settings that are out of range or mean nothing to that optimizer.
Optimizer optimizer_from(const TrainOptions& options);

/// `loss_function` stands for the options' own. Rejects more than one way of giving a loss.
tasks::TaskOptions task_options(const TrainOptions& options, const tasks::OwnLoss& loss_function);
tasks::TaskOptions task_options(const DataOptions& options);

}  // namespace burnish::train
