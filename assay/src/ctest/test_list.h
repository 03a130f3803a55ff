#pragma once

#include <string>
#include <vector>

#include "ctest/properties.h"
#include "frameworks/plain_command.h"

namespace assay {

struct CTestTest {
  std::string name;
  std::string location;  // of its add_test
  Command command;       // without arguments where the program has not been built
  bool disabled = false;
  std::vector<std::string> labels;
  VerdictRules rules;
  Constraints constraints;
  Artifacts artifacts;
  std::vector<std::string> unknown_properties;
};

/// Reads what `ctest --show-only=json-v1` prints. Each command starts from the folder and the environment of `base`.
/// Throws InputError.
std::vector<CTestTest> read_ctest_list(std::string_view text, const Command& base = {});

}  // namespace assay
