#pragma once

#include <string>
#include <vector>

#include "burnish/export.h"

namespace burnish {

/// Where work runs.
struct ExecutionOptions {
  /// Zero for every core that the process may use.
  int threads = 0;

  /// "cpu", "cuda" or "cuda:N".
  std::string device = "cpu";

  /// "fp32". On a GPU, "tf32" and "bf16" let products and convolutions round their float32 operands.
  std::string precision = "fp32";
};

/// The kinds of node that this process has planned on the CPU because a GPU has no kernel for them, such as
/// "Mul on complex64".
BURNISH_API std::vector<std::string> cpu_fallbacks();

}  // namespace burnish
