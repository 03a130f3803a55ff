#include "support/paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

namespace assay {
namespace fs = std::filesystem;

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) { return !path.empty() && file_exists(path + "/."); }

bool is_same_file(const std::string& path, const std::string& other) {
  struct stat a{};
  struct stat b{};
  return stat(path.c_str(), &a) == 0 && stat(other.c_str(), &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

std::string absolute_path(const std::string& path, const std::string& base) {
  std::string result = (fs::current_path() / base / path).lexically_normal();
  if (result.size() > 1 && result.ends_with('/')) result.pop_back();
  return result;
}

std::string resolve_path(const std::string& path) {
  constexpr int max_links = 40;
  std::error_code error;
  fs::path current = fs::current_path() / path;
  for (int links = 0; links < max_links && fs::is_symlink(current, error); ++links) {
    current = current.parent_path() / fs::read_symlink(current, error);
  }
  const fs::path resolved = fs::weakly_canonical(current, error);
  return error ? current.string() : absolute_path(resolved);
}

std::string relative_path(const std::string& path, const std::string& base) {
  // The last link stays: a virtual environment's Python is one, and depends on its own name.
  const fs::path whole = absolute_path(path);
  return (fs::path(resolve_path(whole.parent_path())) / whole.filename()).lexically_relative(resolve_path(base));
}

std::vector<std::string> distinct_names(const std::vector<std::string>& paths) {
  struct Group {
    int count = 0;
    std::string common_folder;  // of the absolute paths
  };
  std::unordered_map<std::string, Group> groups;
  for (const std::string& path : paths) {
    Group& group = groups[file_name(path)];
    ++group.count;
    if (!path.starts_with('/')) continue;
    std::string& common = group.common_folder;
    common.assign(path.begin(), common.empty() ? path.end() : std::ranges::mismatch(path, common).in1);
    common.resize(common.rfind('/') + 1);
  }
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const std::string& path : paths) {
    const Group& group = groups[file_name(path)];
    names.push_back(group.count == 1 ? file_name(path)
                                     : path.substr(path.starts_with('/') ? group.common_folder.size() : 0));
  }
  return names;
}

}  // namespace assay
