#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

namespace burnish::testing {

inline bool has_real_gpu() {
  static const bool found = [] {
    void* driver = std::getenv("BURNISH_CUDA_DRIVER") == nullptr ? dlopen("libcuda.so.1", RTLD_NOW) : nullptr;
    return driver != nullptr && reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"))(0) == 0;
  }();
  return found;
}

/// Makes the device "cuda" this machine's GPU, or with none the simulator, which also has "cuda:1". Either way a CPU
/// fallback that is not documented becomes an error. Gives a reason to skip if the build has neither.
inline std::optional<std::string> why_no_gpu() {
  const auto build = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  if (!exists(build / "lib/libburnish_cuda.so")) return "this build has no CUDA module";
  setenv("BURNISH_CUDA_STRICT", "1", 0);
  setenv("BURNISH_CACHE_DIR", (build / "kernel-cache").c_str(), 0);
  if (has_real_gpu()) return std::nullopt;
  const auto simulator = build / "lib/libsimulated_gpu.so";
  if (!exists(simulator)) return "there is no GPU, and the simulated one has not been built";
  setenv("BURNISH_CUDA_DRIVER", simulator.c_str(), 1);
  return std::nullopt;
}

}  // namespace burnish::testing
