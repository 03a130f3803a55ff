#include "cli/outputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>

#include "burnish/detail/front_ends.h"

namespace burnish::cli {
namespace {

namespace fs = std::filesystem;

void require_suffix(const std::string& path, const std::vector<std::string>& suffixes) {
  constexpr std::array kWellKnown{".onnx",  ".safetensors", ".npz",  ".npy", ".csv", ".tsv", ".json",
                                  ".jsonl", ".txt",         ".html", ".pt",  ".pth", ".h5",  ".gz"};
  const std::string suffix = fs::path(path).extension();
  if (std::ranges::count(suffixes, suffix) > 0 || std::ranges::count(kWellKnown, suffix) == 0) return;
  throw InputError(fmt::format("{}: this command does not write {} files; name a {} file", path, suffix,
                               fmt::join(suffixes, " or ")));
}

}  // namespace

void require_output(const std::string& path, const std::vector<std::string>& other_files,
                    const std::vector<std::string>& suffixes) {
  if (path == "-") throw InputError("burnish does not write a file to standard output; name one in place of -");
  detail::require_writable(path);
  std::error_code ignored;
  if (fs::is_character_file(path, ignored)) return;
  const auto resolved = [&](const std::string& file) { return fs::weakly_canonical(fs::absolute(file), ignored); };
  const auto require_other = [&](const std::string& other) {
    if (!other.empty() && resolved(other) == resolved(path)) {
      throw InputError(path + ": the command also uses this file, and would overwrite it; choose another name");
    }
  };
  for (const std::string& other : other_files) {
    require_other(other);
    for (const auto part : std::views::split(other, ',')) require_other({part.begin(), part.end()});
  }
  if (!suffixes.empty()) require_suffix(path, suffixes);
}

}  // namespace burnish::cli
