#pragma once

#include <string>
#include <vector>

#include "frameworks/plain_command.h"
#include "run/program.h"

namespace assay {

struct CTestTest {
  std::string name;
  Command command;  // without arguments where the program has not been built
  bool disabled = false;
  VerdictRules rules;
  Constraints constraints;
};

/// Reads what `ctest --show-only=json-v1` prints. Throws InputError.
std::vector<CTestTest> read_ctest_list(std::string_view text);

/// Asks ctest for the tests of a build folder. Throws InputError.
std::vector<CTestTest> read_ctest_folder(const std::string& folder);

}  // namespace assay
