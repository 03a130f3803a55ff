#include "core/modules.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace burnish {

std::string module_path(const std::string& file) {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&module_path), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // The program itself has no name in the link map.
  if (object != nullptr && *object->l_name != '\0') return std::filesystem::path(object->l_name).replace_filename(file);
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() / "lib" / file;
}

}  // namespace burnish
