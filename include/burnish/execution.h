#pragma once

#include <string>

namespace burnish {

/// Where work runs.
struct ExecutionOptions {
  /// Zero for every core that the process may use.
  int threads = 0;

  std::string device = "cpu";
};

}  // namespace burnish
