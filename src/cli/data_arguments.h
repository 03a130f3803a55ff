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

  /// For a command that can do without.
  void add_as_optional_to(const Command& command,
                          const std::string& help = "Default: random inputs of the declared shapes");

  Dataset load() const { return Dataset::load(path, reading); }
  std::optional<Dataset> load_if_given() const { return path.empty() ? std::nullopt : std::optional(load()); }
};

}  // namespace burnish::cli
