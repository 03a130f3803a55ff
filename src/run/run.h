#pragma once

#include "run/model_handle.h"
#include "run/replica_run.h"

namespace burnish::run {

/// A training run, with all that stands around its loop: it checks the outputs, warm-starts, trains on every replica,
/// logs, and however that ends, leaves the last good weights in the model and in the outputs.
/// `loss_function` stands for the options' own.
TrainResult train(ModelHandle& model, TrainingData data, TrainOptions options, const tasks::OwnLoss& loss_function);

/// The means over `steps` steps.
std::vector<KernelTime> kernel_times(const runtime::Profile& profile, int64_t steps);

}  // namespace burnish::run
