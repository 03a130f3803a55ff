#pragma once

#include "burnish/dataset.h"
#include "cli/options.h"

namespace burnish::cli {

/// The data that a command works on, and how to read it.
struct DataArguments {
  std::string path;
  DatasetOptions options;

  /// Gives --data. `target` is filled by --target.
  Option add_to(const Command& command, std::string& target);

  /// Adds the options that only training has.
  void add_augmentation_to(const Command& command);

  /// Reads `data_path`, which is `path` or data like it, for the model in `model_path`.
  Dataset load(const std::string& data_path, const std::string& model_path) const;
};

}  // namespace burnish::cli
