#pragma once

#include "burnish/model.h"
#include "cli/options.h"

namespace burnish::cli {

/// The model that a command works on, and where it runs.
struct ModelArguments {
  std::string path;
  ExecutionOptions execution;
  std::string precision;

  /// Gives the positional argument.
  Option add_to(const Command& command);

  Model load() const;
};

void add_loss(const Command& command, std::string& loss, std::string_view by_default);

}  // namespace burnish::cli
