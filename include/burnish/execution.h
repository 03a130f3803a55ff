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

  /// "fp32"; "tf32" or "bf16" to let products round their operands; on a CPU, "int8" for those with frozen weights.
  std::string precision = "fp32";
};

/// False if float32 is used instead of the precision asked for. A CPU has no "tf32", and "bf16" would be slower on one
/// with neither AMX nor AVX-512 BF16.
BURNISH_API bool is_precision_used(const ExecutionOptions& options);

/// The kinds of node that this process has planned on the CPU because a GPU has no kernel for them, such as
/// "Mul on complex64".
BURNISH_API std::vector<std::string> cpu_fallbacks();

}  // namespace burnish
