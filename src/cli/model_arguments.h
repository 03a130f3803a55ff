#pragma once

#include "burnish/model.h"
#include "cli/options.h"

namespace burnish::cli {

/// The model that a command works on, and where it runs.
struct ModelArguments {
  std::string path;
  ExecutionOptions execution;
  std::string adapter;

  /// Gives the positional argument.
  Option add_to(const Command& command);

  Model load() const;
};

void add_loss(const Command& command, std::string& loss, std::string_view by_default);

/// Adds --loss-at and --loss-model, for TrainOptions or DataOptions.
template <class Options>
void add_own_loss(const Command& command, Options& options) {
  command.add("--loss-at", options.loss_at, "The tensor to take the loss of. Default: the first output of floats");
  command.add("--loss-model", options.loss_model,
              "An ONNX file that gives the loss from the prediction and the target");
}

}  // namespace burnish::cli
