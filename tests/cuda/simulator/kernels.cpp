#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "machine.h"
#include "threads.h"

// NVRTC, modules and launches. An image is its own length, and then a shared library for the host.
using namespace simulator;

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier): the header's name
  std::string source, log, image;
};

struct CUfunc_st {
  void (*run)(void**);

  // The kernel's most threads, and then each parameter's size, negative if it holds pointers, up to a zero.
  const int* layout;

  std::string name;
};

namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

// No two have one name, since dlopen knows a library by it.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view contents) {
    static int made = 0;
    path = fs::temp_directory_path() / ("burnish-simulated-" + std::to_string(made++) + "-XXXXXX");
    close(mkstemp(path.data()));
    std::ofstream(path, std::ios::binary) << contents;
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path.c_str()); }

  std::string path;
};

// For each kernel, a function that calls it with a launch's parameters, and its layout.
std::string entry_points(const std::string& source) {
  constexpr std::string_view kMark = "__launch_bounds__(";
  std::ostringstream text;
  for (size_t at = source.find(kMark); at != std::string::npos; at = source.find(kMark, at + 1)) {
    std::istringstream lines(source.substr(at + kMark.size(), source.find(") {", at) - at - kMark.size()));
    std::string threads;
    std::string name;
    std::getline(lines, threads, ')');
    std::getline(lines >> std::ws, name, '(');
    std::ostringstream arguments;
    text << "extern \"C\" const int layout_" << name << "[] = {" << threads;
    int position = 0;
    for (std::string line; std::getline(lines >> std::ws, line); ++position) {
      const std::string type = line.substr(0, line.rfind(' '));
      text << (type.find('*') != std::string::npos ? ", -" : ", ") << "(int)sizeof(" << type << ")";
      arguments << (position == 0 ? "" : ", ") << "*(" << type << "*)p[" << position << "]";
    }
    text << ", 0};\nextern \"C\" void run_" << name << "(void** p) { " << name << "(" << arguments.str() << "); }\n";
  }
  return text.str();
}

// A misaligned access traps, as it would on a GPU.
std::string build_for_host(_nvrtcProgram& program) {
  const TemporaryFile source(program.source + entry_points(program.source));
  const TemporaryFile library("");
  const TemporaryFile log("");
  const std::string chosen = setting("BURNISH_SIMULATOR_COMPILER");
  const std::string command = "'" + (chosen.empty() ? BURNISH_HOST_COMPILER : chosen) +
                              (warp_lanes() == 64 ? "' -D__HIPCC_RTC__" : "'") +
                              " -x c++ -std=c++17 -O0 -pipe -w -shared -fPIC -nostdlib -nostdinc "
                              "-fno-exceptions -fno-asynchronous-unwind-tables -fno-strict-aliasing "
                              "-fsanitize=alignment -fsanitize-undefined-trap-on-error "
                              "-Wl,-Bsymbolic -include '" BURNISH_SIMULATOR_FOLDER "/shim.h' '" +
                              source.path + "' -o '" + library.path + "' 2> '" + log.path + "'";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  program.log = contents_of(log.path);
  require(status == 0, "the host's compiler refused a kernel:\n" + program.log);
  return contents_of(library.path);
}

// With the options that were given, but for two architectures.
void check_with_real_nvrtc(_nvrtcProgram& program, std::vector<const char*> options) {
  const auto find = []<class Function>(Function*, const char* name) {
    return reinterpret_cast<Function*>(real_function("libnvrtc.so", name));
  };
  for (const char* architecture : {"--gpu-architecture=sm_80", "--gpu-architecture=sm_90"}) {
    options[0] = architecture;
    nvrtcProgram made = nullptr;
    find(nvrtcCreateProgram, "nvrtcCreateProgram")(&made, program.source.c_str(), "kernels.cu", 0, nullptr, nullptr);
    const nvrtcResult status =
        find(nvrtcCompileProgram, "nvrtcCompileProgram")(made, static_cast<int>(options.size()), options.data());
    size_t size = 0;
    find(nvrtcGetProgramLogSize, "nvrtcGetProgramLogSize")(made, &size);
    program.log.resize(size);
    find(nvrtcGetProgramLog, "nvrtcGetProgramLog")(made, program.log.data());
    find(nvrtcDestroyProgram, "nvrtcDestroyProgram")(&made);
    require(status == NVRTC_SUCCESS, "NVRTC refused a kernel:\n" + program.log);
  }
}

nvrtcResult serve(const Work& body) { return simulator::serve(NVRTC_ERROR_COMPILATION, body); }

}  // namespace

// Images that are cached under one version must not be taken for those of another shim or warp, or of a dry run.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  static const size_t digest = std::hash<std::string>()(contents_of(BURNISH_SIMULATOR_FOLDER "/shim.h") +
                                                        contents_of(BURNISH_SIMULATOR_FOLDER "/block.h"));
  *major = 0;
  *minor = is_dry() ? 0 : static_cast<int>(digest % 100000 + warp_lanes());
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult) { return "NVRTC_ERROR_COMPILATION"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int, const char* const*,
                               const char* const*) {
  return serve([&] { *program = new _nvrtcProgram{source}; });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  return serve([&] { delete *program; });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  return serve([&] {
    note("compile");
    require(count > 0 && options[0] == std::string_view("--gpu-architecture=sm_90"), "the kernel is not for this GPU");
    require(std::count(options, options + count, std::string_view("--fmad=false")) == 1,
            "NVRTC would fuse products into sums, which is not simulated");
    if (fails_at("compile")) program->source += "told to fail";
    // Whoever collects the sources compiles them all together, which is far quicker.
    if (const std::string path = setting("BURNISH_SIMULATOR_SOURCES"); !path.empty()) {
      std::ofstream(path, std::ios::app) << program->source + '\0';  // in one write, since processes share the file
    } else {
      check_with_real_nvrtc(*program, {options, options + count});
    }
    const std::string library = is_dry() ? "" : build_for_host(*program);
    const size_t size = library.size();
    program->image = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
  });
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return serve([&] { *size = program->log.size() + 1; });
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return serve([&] { std::memcpy(log, program->log.c_str(), program->log.size() + 1); });
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return serve([&] { *size = program->image.size(); });
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  return serve([&] { program->image.copy(image, program->image.size()); });
}

struct CUmod_st {
  void* library;
};

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return serve_driver([&] {
    current_device();
    require(!fails_at("load"), "told to fail");
    *module = new CUmod_st{};
    if (is_dry()) return;
    size_t size = 0;
    std::memcpy(&size, image, sizeof size);
    const TemporaryFile file({static_cast<const char*>(image) + sizeof size, size});
    void* library = dlopen(file.path.c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    *static_cast<SimulatedBlock**>(dlsym(library, "simulated_block")) = &running_block();
    (*module)->library = library;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return serve_driver([&] {
    *function = new CUfunc_st{.name = name};
    if (module->library == nullptr) return;
    (*function)->run = reinterpret_cast<void (*)(void**)>(dlsym(module->library, ("run_" + std::string(name)).c_str()));
    (*function)->layout = static_cast<const int*>(dlsym(module->library, ("layout_" + std::string(name)).c_str()));
    require((*function)->run != nullptr, "the module has no such kernel");
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes, CUstream stream,
                        void** parameters, void**) {
  return serve_driver([&] {
    require(blocks > 0 && blocks_y * blocks_z * threads_y * threads_z == 1 && shared_bytes == 0,
            "only plain grids of one axis are simulated");
    require(!fails_at("launch"), "told to fail");
    note("kernel");
    stream->milliseconds += 1;
    if (function->run == nullptr) return;
    require(threads <= static_cast<unsigned>(function->layout[0]), "a block has more threads than the kernel's bound");
    // The parameters are copied now, since the caller may change them as soon as this returns.
    std::vector<void*> words;
    std::vector<size_t> starts;
    for (const int* size = function->layout + 1; *size != 0; ++size) {
      const size_t start = words.size();
      words.resize(start + (std::abs(*size) + 7) / 8);
      std::memcpy(static_cast<void*>(&words[start]), parameters[starts.size()], std::abs(*size));
      for (size_t i = start; *size < 0 && i < words.size(); ++i) {
        if (words[i] != nullptr) words[i] = reach(stream->device, words[i], 0);
      }
      starts.push_back(start);
    }
    require(words.size() * sizeof(void*) <= 4096, "a kernel's parameters may take 4096 bytes");
    stream->enqueue([=]() mutable {
      require(!fails_at("run") && !fails_at("run:" + function->name.substr(0, function->name.rfind('_'))),
              "told to fail");
      std::vector<void*> addresses;
      addresses.reserve(starts.size());
      for (const size_t start : starts) addresses.push_back(static_cast<void*>(&words[start]));
      run_grid(function->run, addresses.data(), blocks, threads);
    });
  });
}
