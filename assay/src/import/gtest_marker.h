#pragma once

#include <optional>
#include <string_view>

#include "results/results.h"

namespace assay {

/// A bracketed word in GoogleTest's console output, such as "[ RUN      ]".
struct GtestMarker {
  enum class Kind { Run, Ok, Failed, Skipped, Disabled, Passed, Banner, Rule };

  Kind kind;
  std::string_view before;  // a time-stamp, a gutter, or output that did not end its line
  std::string_view after;

  /// The verdict of a marker that closes a case.
  std::optional<Status> verdict() const;

  /// From a closing "(3 ms)".
  std::optional<double> seconds() const;

  /// From the banner "Running 3 tests from ...".
  std::optional<int> announced_cases() const;

  /// From the banner "3 tests from ... ran."
  std::optional<int> finished_cases() const;

  /// From "[  FAILED  ] Suite: SetUpTestSuite or TearDownTestSuite".
  std::optional<std::string_view> failed_suite() const;
};

/// The first marker in the line, however many spaces are left inside its brackets.
std::optional<GtestMarker> find_gtest_marker(std::string_view line);

}  // namespace assay
