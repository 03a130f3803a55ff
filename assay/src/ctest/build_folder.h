#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ctest/test_list.h"

namespace assay {

/// A CMake build folder, as one configuration or one test preset sees it.
struct BuildFolder {
  std::string path;
  std::string configuration;
  std::string preset;  // ctest applies its filters
  std::map<std::string, std::optional<std::string>> environment;

  /// Asks ctest. Throws InputError, also for a setting that could change a verdict and that assay does not implement.
  std::vector<CTestTest> tests() const;

  /// Each is empty where the project gives none.
  std::string source_folder() const;
  std::string resource_spec_file() const;
  std::optional<double> default_timeout() const;
};

bool is_build_folder(const std::string& path);

}  // namespace assay
