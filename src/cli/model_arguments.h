#pragma once

#include "burnish/detail/options.h"
#include "burnish/model.h"
#include "cli/command.h"

namespace burnish::cli {

/// The model that a command works on, and where it runs.
struct ModelArguments {
  std::string path;
  options::Loading loading;

  void add_to(const Command& command, const std::string& help = "An ONNX file, its folder, or hf:OWNER/NAME");

  /// `devices` are those of the replicas that are to train it, if they were given.
  Model load(const options::Words& devices = {}) const;
};

}  // namespace burnish::cli
