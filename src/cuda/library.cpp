#include "cuda/library.h"

#include <dlfcn.h>

#include <array>
#include <climits>

#include "core/environment.h"

namespace burnish::cuda {

Library::Library(const std::string& file, std::string_view what, std::string_view remedy)
    : file_(environment("BURNISH_CUDA_DRIVER")) {
  const bool is_chosen = !file_.empty();
  if (!is_chosen) file_ = file;
  handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  const std::string why = dlerror();
  if (!is_chosen) handle_ = dlopen((BURNISH_TOOLKIT_LIBRARIES "/" + file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) reject("{} is missing ({}); {}, or use the device cpu", what, why, remedy);
}

void Library::load_companion(const std::string& file) const {
  std::array<char, PATH_MAX> folder{};
  if (dlinfo(handle_, RTLD_DI_ORIGIN, folder.data()) == 0)
    dlopen(fmt::format("{}/{}", folder.data(), file).c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* Library::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr) reject("{} is too old: it has no {}; update it, or use the device cpu", file_, name);
  return found;
}

}  // namespace burnish::cuda
