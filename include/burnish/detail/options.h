#pragma once

#include "burnish/dataset_options.h"
#include "burnish/detail/option.h"
#include "burnish/execution.h"
#include "burnish/generation.h"
#include "burnish/quantize.h"
#include "burnish/training.h"

// The library's options by name. The command line, the C API and Python all read these rows, and so does the check that
// a resumed run is the same. A new option is a member of its struct and a row.
namespace burnish::detail::options {

struct Loading {
  ExecutionOptions execution;
  std::string adapter;
};

struct BURNISH_API Training {
  TrainOptions options;

  /// For `Strategy::named`.
  std::string strategy;
  Words devices;

  /// The options with their strategy, which starts MPI if it is for that.
  TrainOptions resolved() const;
};

BURNISH_API Options for_loading(Loading& loading);
BURNISH_API Options for_reading(DatasetOptions& reading);
BURNISH_API Options for_augmenting(DatasetOptions& reading);
BURNISH_API Options for_running(DataOptions& feeding);
BURNISH_API Options for_predicting(DataOptions& feeding);
BURNISH_API Options for_evaluating(DataOptions& feeding);
BURNISH_API Options for_generating(GenerateOptions& options);
BURNISH_API Options for_quantizing(QuantizeOptions& options);
BURNISH_API Options for_training(Training& training);

/// Those of `for_training` that a trainer takes, having no data set, epochs or files.
BURNISH_API Options for_stepping(TrainOptions& options);

// Rows that other commands have too.
BURNISH_API Option target(std::string& variable);
BURNISH_API Option loss(std::string& variable, std::string_view by_default = "the task's own");
BURNISH_API Options own_loss(std::string& loss_at, std::string& loss_model);

}  // namespace burnish::detail::options
