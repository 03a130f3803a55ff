#pragma once

#include "train/loss.h"
#include "train/optimizer.h"

namespace burnish::train {

/// Rejects options that are out of range or contradict each other.
TrainOptions checked(const TrainOptions& options, bool has_validation_data);

/// Rejects an unknown name, and settings that are out of range or mean nothing to that optimizer.
Optimizer optimizer_from(const TrainOptions& options);

/// `own_loss` stands for the options' loss function. Rejects more than one way of giving a loss.
LossChoice loss_choice(const TrainOptions& options, const OwnLoss& own_loss);
LossChoice loss_choice(const DataOptions& options);

}  // namespace burnish::train
