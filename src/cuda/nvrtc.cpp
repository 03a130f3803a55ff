#include <nvrtc.h>

#include <algorithm>
#include <array>

#include "cuda/libraries.h"

namespace burnish::cuda {
namespace {

struct Nvrtc {
  // NVRTC opens its builtins by their bare name, which fails where the toolkit is off the loader's path.
  Nvrtc() { library.load_companion("libnvrtc-builtins.so." + version()); }

  std::string version() const {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    return fmt::format("{}.{}", major, minor);
  }

  Library library{fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000), "NVRTC", "install the CUDA toolkit"};

  std::string describe(nvrtcResult status) const {
    return library.find<decltype(::nvrtcGetErrorString)>("nvrtcGetErrorString")(status);
  }

  BURNISH_ENTRY(Nvrtc, nvrtcVersion);
  BURNISH_ENTRY(Nvrtc, nvrtcCreateProgram);
  BURNISH_ENTRY(Nvrtc, nvrtcDestroyProgram);
  BURNISH_ENTRY(Nvrtc, nvrtcCompileProgram);
  BURNISH_ENTRY(Nvrtc, nvrtcGetProgramLogSize);
  BURNISH_ENTRY(Nvrtc, nvrtcGetProgramLog);
  BURNISH_ENTRY(Nvrtc, nvrtcGetCUBINSize);
  BURNISH_ENTRY(Nvrtc, nvrtcGetCUBIN);
};

// The start of it, on one line.
std::string log_of(const Nvrtc& nvrtc, nvrtcProgram program) {
  constexpr size_t kLongest = 600;
  size_t size = 0;
  nvrtc.nvrtcGetProgramLogSize(program, &size);
  std::string log(size + 1, '\0');
  nvrtc.nvrtcGetProgramLog(program, log.data());
  log.resize(std::min(log.find('\0'), kLongest));
  std::ranges::replace(log, '\n', ' ');
  return log;
}

}  // namespace

std::string nvrtc_version() { return "nvrtc-" + loaded<Nvrtc>().version(); }

// Machine code, so that the driver compiles nothing. The defaults keep division, roots and denormals exact. A product
// that is fused into a sum is not rounded, which could move a floor or a comparison, so only explicit fma() fuses.
std::string compile_with_nvrtc(const std::string& source, int architecture) {
  const auto& nvrtc = loaded<Nvrtc>();
  nvrtcProgram made = nullptr;
  nvrtc.nvrtcCreateProgram(&made, source.c_str(), "kernels.cu", 0, nullptr, nullptr);
  const Owned<nvrtcProgram> program(made, [&](nvrtcProgram dying) { nvrtc.nvrtcDestroyProgram.attempt(&dying); });
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  const std::array options{target.c_str(), "--std=c++17", "--fmad=false", "--disable-warnings"};
  const nvrtcResult status = nvrtc.nvrtcCompileProgram.attempt(made, options.size(), options.data());
  if (status != NVRTC_SUCCESS) fail("nvrtcCompileProgram gave {}: {}", nvrtc.describe(status), log_of(nvrtc, made));
  size_t size = 0;
  nvrtc.nvrtcGetCUBINSize(made, &size);
  std::string image(size, '\0');
  nvrtc.nvrtcGetCUBIN(made, image.data());
  return image;
}

}  // namespace burnish::cuda
