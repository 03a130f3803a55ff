#include "hub/transport.h"

#include <dlfcn.h>

#include "core/errors.h"
#include "core/modules.h"

namespace burnish::hub {
namespace {

const Transport* load_transport() {
  const std::string path = module_path("libburnish_http.so");
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "burnish_http_transport");
  if (entry == nullptr)
    reject("the module that downloads cannot be loaded: {}; download the model's folder yourself, and give its path",
           dlerror());
  return reinterpret_cast<decltype(&burnish_http_transport)>(entry)();
}

}  // namespace

const Transport& transport() {
  static const Transport* const loaded = load_transport();
  return *loaded;
}

}  // namespace burnish::hub
