#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "burnish/export.h"

namespace burnish {

/// The library's, such as "0.1.0".
BURNISH_API std::string_view version();

/// The best that the CPU's kernels use here: "sse2", "avx2", "avx512", "avx512_bf16" or "amx"; on Arm, "neon" and its
/// extensions. The environment variable BURNISH_MAX_CPU_ISA can name a lower one.
BURNISH_API std::string instruction_set();

/// "cpu", and "cuda" and "mpi" if their modules are installed. Those load their own libraries only when they are used.
BURNISH_API std::vector<std::string> backends();

}  // namespace burnish
