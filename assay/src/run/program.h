#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ctest/properties.h"
#include "frameworks/framework.h"

namespace assay {

/// A command, and the cases that can be run with it: a test program, a CTest test or a pytest module.
struct Program {
  std::string target;
  Command command;
  FrameworkPointer framework;
  std::vector<Test> tests;
  std::optional<Case> unlisted;  // stands for cases that could not be listed, or for a module that skips itself

  size_t input = 0;                // which argument it came from: names and fixtures hold within one build folder
  std::vector<std::string> names;  // its own, or those of the CTest tests that it stands for
  std::vector<std::string> labels;
  Constraints constraints;
  Artifacts artifacts;

  /// The arguments of `assay run` that reach it, where its bare command would lack variables, fixtures or resources.
  std::vector<std::string> rerun_arguments;
};

}  // namespace assay
