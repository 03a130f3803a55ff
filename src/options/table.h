#pragma once

#include "burnish/dataset_options.h"
#include "burnish/execution.h"
#include "burnish/training.h"
#include "options/option.h"

// The library's options by name. The command line and the C API both read this table, so a new row serves both.
// `losses` is what `loss_names()` gives.
namespace burnish::options {

struct Loading {
  ExecutionOptions execution;
  std::string adapter;
};

struct Training {
  TrainOptions options;

  /// For `init_from_checkpoint`.
  std::string init_from;
  Words map;

  /// For `Strategy::named`.
  std::string strategy;
  Words devices;
};

Options for_loading(Loading& loading);
Options for_reading(DatasetOptions& reading);
Options for_augmenting(DatasetOptions& reading);
Options for_predicting(DataOptions& feeding);
Options for_evaluating(DataOptions& feeding, const Words& losses);
Options for_training(Training& training, const Words& losses);

// Rows that other commands have too.
Option target(std::string& variable);
Option loss(std::string& variable, const Words& losses, std::string_view by_default = "chosen from the target");
Options own_loss(std::string& loss_at, std::string& loss_model);
Option optimizer(std::string& variable);

}  // namespace burnish::options
