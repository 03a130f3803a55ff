#pragma once

#include <set>

#include "burnish/training.h"
#include "tasks/evaluation.h"
#include "train/step/memory_fit.h"
#include "train/step/optimizer.h"

namespace burnish::train {

/// What is to be learnt: the model as it is adapted, its task, and the weights that train.
struct Setup {
  model::Network network;
  tasks::Pipeline pipeline;

  /// The data that the task was fitted to.
  feed::Loader loader;

  /// The positions of the parameters that change, in order, and how the optimizer treats each.
  std::vector<size_t> trainable;
  std::vector<WeightRule> rules;

  Optimizer optimizer;
  double learning_rate = 0;
  uint64_t seed = 0;
  MemoryBudget memory;

  /// The rate is a default for a small model, which a trial step may lower.
  bool tries_rate = false;

  /// The terms of the loss, without their values, and whether they all have one divisor.
  std::vector<tasks::LossTerm> terms;
  bool shares_divisor = true;

  /// Null, unless batches hold a frozen backbone's features in the place of the inputs.
  tasks::Forward forward;

  /// True if a step must take all of its samples in one batch, since its loss or its model relates them.
  bool couples_samples() const;
};

/// What a run that is resumed decided when it began. It goes on so, whatever the defaults have become since.
struct EarlierChoices {
  bool may_tie = true, may_scale = true;
  std::set<std::string> trained;  // the weights in its checkpoint
};

/// Fits a task to the network and the table, adapts the one, and records the recipe in it. Rejects bad options and
/// data.
Setup set_up(model::Network network, const data::Table& table, const TrainOptions& options,
             const tasks::OwnLoss& loss_function, const EarlierChoices& earlier = {});

/// Adds LoRA's factors or ties the embeddings, as the options say, and gives the parameters that may then train.
std::vector<size_t> choose_trainable(model::Network& network, const TrainOptions& options,
                                     const EarlierChoices& earlier = {});

/// Before any other change: gives each layer its own copy of the constants that the exporter merged, if they will
/// train.
void part_merged_constants(model::Network& network, const TrainOptions& options);

}  // namespace burnish::train
