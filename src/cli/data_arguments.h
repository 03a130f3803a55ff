#pragma once

#include <optional>

#include "burnish/dataset.h"
#include "cli/command.h"

namespace burnish::cli {

/// The data that a command works on, and how to read it.
struct DataArguments {
  std::string path;
  DatasetOptions reading;

  void add_to(const Command& command);

  /// For a command that can make up its inputs.
  void add_as_optional_to(const Command& command);

  /// Reads `data_path`, which is `path` or data like it, for the model in `model_path`.
  Dataset load(const std::string& data_path, const std::string& model_path) const;

  std::optional<Dataset> load_if_given(const std::string& model_path) const;
};

}  // namespace burnish::cli
