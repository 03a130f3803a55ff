#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frameworks/native.h"

namespace assay {

/// The CTest properties that decide a verdict. The expressions are in CMake's dialect.
struct VerdictRules {
  bool will_fail = false;
  std::optional<int> skip_code;
  std::vector<std::string> pass_expressions;
  std::vector<std::string> fail_expressions;
  std::vector<std::string> skip_expressions;
  std::vector<std::string> required_files;
  std::vector<std::string> timeout_expressions;
  double timeout_after_match = 0;
  std::string invalid;  // why CTest would not start it

  bool operator==(const VerdictRules&) const = default;
};

/// Gives the command of a test whose program did not exist when the tests were listed.
using FindCommand = std::function<std::vector<std::string>()>;

/// Takes a whole command as one case, and judges it as CTest would. Throws InputError for a bad expression.
NativePointer plain_command_framework(const VerdictRules& rules, FindCommand find_command = {});

}  // namespace assay
