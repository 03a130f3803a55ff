#include "cli/outputs.h"

#include <filesystem>

#include "burnish/detail/front_ends.h"

namespace burnish::cli {

void require_output(const std::string& path, const std::vector<std::string>& other_files) {
  namespace fs = std::filesystem;
  detail::require_writable(path);
  std::error_code ignored;
  if (fs::is_character_file(path, ignored)) return;
  const auto resolved = [&](const std::string& file) { return fs::weakly_canonical(fs::absolute(file), ignored); };
  for (const std::string& other : other_files) {
    if (!other.empty() && resolved(other) == resolved(path)) {
      throw InputError(path + ": the command also uses this file, and would overwrite it; choose another name");
    }
  }
}

}  // namespace burnish::cli
