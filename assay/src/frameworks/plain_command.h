#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frameworks/framework.h"

namespace assay {

/// The CTest properties that decide a verdict. The expressions are in CMake's dialect.
struct VerdictRules {
  bool will_fail = false;
  std::optional<int> skip_code;
  std::vector<std::string> pass_expressions;
  std::vector<std::string> fail_expressions;
  std::vector<std::string> skip_expressions;
  std::vector<std::string> required_files;

  bool operator==(const VerdictRules&) const = default;
};

/// Takes a whole command as one case, and judges it as CTest would. Throws InputError for a bad expression.
FrameworkPointer plain_command_framework(const VerdictRules& rules);

}  // namespace assay
