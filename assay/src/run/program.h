#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frameworks/framework.h"

namespace assay {

/// When a program may run, from CTest's properties.
struct Constraints {
  std::optional<double> timeout;
  int processors = 1;
  bool serial = false;
  std::vector<std::string> locks;
  std::vector<std::string> depends;
  std::vector<std::string> sets_up;
  std::vector<std::string> cleans_up;
  std::vector<std::string> requires_fixtures;

  bool operator==(const Constraints&) const = default;
};

/// A command, and the cases that can be run with it.
struct Program {
  std::string target;
  Command command;
  FrameworkPointer framework;
  std::vector<Test> tests;
  std::optional<Case> listing_failure;  // named after the target

  size_t input = 0;                // which argument it came from: names and fixtures hold within one build folder
  std::vector<std::string> names;  // its own, or those of the CTest tests that it stands for
  Constraints constraints;
};

}  // namespace assay
