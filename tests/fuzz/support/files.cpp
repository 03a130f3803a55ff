#include "fuzz/support/files.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/errors.h"

namespace burnish::fuzz {
namespace {

constexpr size_t kMostFiles = 8;
constexpr size_t kLongestName = 40;

// It stays within the folder.
std::string safe_name(std::string_view line) {
  std::string name(line.substr(0, kLongestName));
  std::erase_if(name, [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '.' && letter != '_' && letter != '-' && letter != '/';
  });
  if (name.find("..") != std::string::npos) std::erase(name, '/');
  return name.empty() || name.starts_with('.') ? "input" + name : name;
}

}  // namespace

std::vector<File> files_in(std::string_view input) {
  constexpr std::string_view kMark = "\n=== ";
  std::vector<File> files;
  while (files.size() < kMostFiles) {
    File& file = files.emplace_back("input");
    if (input.starts_with(kMark.substr(1))) {
      const size_t end = std::min(input.find('\n'), input.size() - 1);
      file.name = safe_name(input.substr(0, end));
      input.remove_prefix(end + 1);
    }
    const size_t next = input.find(kMark);
    file.contents = input.substr(0, next);
    if (next == std::string_view::npos) break;
    input.remove_prefix(next + 1);
  }
  return files;
}

Scratch::Scratch(const std::vector<File>& files)
    : folder_(std::filesystem::temp_directory_path() / "burnish-fuzz-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) fail("{}: cannot make it", folder_);
  for (const File& file : files) {
    std::error_code ignored;
    std::filesystem::create_directories(std::filesystem::path(path(file.name)).parent_path(), ignored);
    std::ofstream(path(file.name), std::ios::binary) << file.contents;
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

bool is_accepted(const std::function<void()>& work, Size size) {
  try {
    work();
    return true;
  } catch (const InputError& error) {
    // Not `find`, whose comparisons libFuzzer sees, and would learn to put the words in a name.
    const std::string_view message = error.what();
    const auto found = std::ranges::search(message, std::string_view(" GB of memory, and "));
    if (size == Size::InProportion && !found.empty()) throw;
    return false;
  }
}

}  // namespace burnish::fuzz
