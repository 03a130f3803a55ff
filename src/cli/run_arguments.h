#pragma once

#include "burnish/checkpoint.h"
#include "burnish/training.h"
#include "cli/options.h"

namespace burnish::cli {

/// Where a training run starts from, where it saves itself, and how many replicas take part.
struct RunArguments {
  std::string init_from, strategy;
  std::vector<std::string> map, devices;

  void add_to(const Command& command, TrainOptions& options);

  /// Calls `work` with the strategy. In an MPI job only rank 0 prints, and another reports only a failure of its own.
  void with_strategy(const std::function<void(const Strategy&)>& work) const;

  /// Does nothing without --init-from. Prints what was and was not loaded.
  void warm_start(Model& model, const Strategy& chosen) const;
};

}  // namespace burnish::cli
