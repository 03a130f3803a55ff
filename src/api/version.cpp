#include "burnish/version.h"

#include <filesystem>

#include "backend/cpu/instruction_set.h"
#include "core/modules.h"

namespace burnish {

std::string_view version() { return BURNISH_VERSION; }

std::string instruction_set() { return std::string(cpu::name_of(cpu::instruction_set())); }

std::vector<std::string> backends() {
  std::vector<std::string> names{"cpu"};
  for (const std::string name : {"cuda", "mpi"}) {
    std::error_code ignored;
    if (std::filesystem::exists(module_path("libburnish_" + name + ".so"), ignored)) names.push_back(name);
  }
  return names;
}

}  // namespace burnish
