#pragma once

#include "burnish/model.h"
#include "cli/options.h"

namespace burnish::cli {

/// The options of `train` that say what trains, and how the model and its loss change.
struct AdaptationArguments {
  std::string class_weights, adapter_out;

  void add_to(const Command& train, TrainOptions& options);

  /// Fills in what could not be parsed straight into the options. Rejects an adapter to write without LoRA.
  void complete(TrainOptions& options, const std::string& out) const;

  /// Writes the model, or the adapter alone if `out` ends in .safetensors.
  void save(const Model& model, const std::string& out) const;
};

}  // namespace burnish::cli
