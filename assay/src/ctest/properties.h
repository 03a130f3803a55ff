#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ctest/resources.h"

namespace assay {

/// When and how a test may run. Markers give a pytest module some of these too.
struct Constraints {
  std::optional<double> timeout;
  int timeout_signal = 0;
  double grace_seconds = 1;
  double cost = 0;
  int processors = 1;
  bool affinity = false;
  bool serial = false;
  std::vector<std::string> locks;
  ResourceGroups resource_groups;
  std::string generated_resource_file;
  std::vector<std::string> depends;
  std::vector<std::string> sets_up;
  std::vector<std::string> cleans_up;
  std::vector<std::string> requires_fixtures;

  bool operator==(const Constraints&) const = default;
};

/// What goes into the report beside a test's verdict.
struct Artifacts {
  std::vector<std::string> files;
  std::vector<std::string> files_on_failure;
  std::vector<std::pair<std::string, std::string>> measurements;

  bool operator==(const Artifacts&) const = default;
};

}  // namespace assay
