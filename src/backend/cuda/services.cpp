#include <dlfcn.h>
#include <unistd.h>

#include "backend/cuda/gpu.h"
#include "core/errors.h"
#include "core/modules.h"

namespace burnish::cuda {
namespace {

Services* load_module() {
  const std::string path = module_path("libburnish_cuda.so");
  if (access(path.c_str(), F_OK) != 0) {
    reject(
        "this build has no CUDA module ({}); build burnish where the CUDA toolkit, cuDNN and NCCL are installed, or "
        "use the device cpu",
        path);
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "burnish_cuda_services");
  if (entry == nullptr)
    reject("the CUDA module cannot be loaded: {}; build it again, or use the device cpu", dlerror());
  Services* loaded = reinterpret_cast<ServicesEntry>(entry)(kServicesVersion);
  if (loaded == nullptr) reject("the CUDA module {} belongs to another version of burnish; build it again", path);
  return loaded;
}

}  // namespace

Services& services() {
  static Services* const loaded = load_module();
  return *loaded;
}

}  // namespace burnish::cuda
