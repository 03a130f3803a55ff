#include "checkpoint/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <filesystem>
#include <ranges>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "core/mapped_file.h"

namespace burnish::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStem = "step-";
constexpr std::string_view kSuffix = ".safetensors";

std::string path_for(const std::string& folder, int64_t step) {
  return (fs::path(folder) / fmt::format("{}{:08}{}", kStem, step, kSuffix)).string();
}

// The paths of a folder's checkpoints, by step.
std::map<int64_t, std::string> checkpoints_in(const std::string& folder) {
  std::map<int64_t, std::string> paths;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(kStem)) continue;
    int64_t step = 0;
    const auto [end, error] = std::from_chars(name.data() + kStem.size(), name.data() + name.size(), step);
    if (error == std::errc() && end == kSuffix) paths[step] = entry.path().string();
  }
  return paths;
}

void remove_half_written(const std::string& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if ((name.starts_with(kStem) || name.starts_with(".burnish-")) && name.ends_with(".partial"))
      fs::remove(entry.path(), ignored);
  }
}

Safetensors read_whole(const std::string& path) {
  Safetensors contents = read_safetensors(path);
  if (!contents.metadata.contains(kChecksumKey) || !contents.metadata.contains(kVersionKey)) {
    reject("{}: it has no checksum or version, so it is damaged or was not written by a training run", path);
  }
  return contents;
}

}  // namespace

std::optional<Found> newest_checkpoint(const std::string& folder, std::map<std::string, std::string>& damaged) {
  const auto paths = checkpoints_in(folder);
  for (const auto& [step, path] : std::views::reverse(paths)) {
    const MappedFile readable(path);  // a file that cannot be opened is an error, and not damage
    Found found{path};
    try {
      found.contents = read_whole(path);
    } catch (const InputError& error) {
      damaged[path] = error.what();
      continue;
    }
    if (const std::string& version = found.contents.metadata[kVersionKey];
        version != "1" && version != std::to_string(kVersion)) {
      reject("{}: its format is version {}, and this build knows only {}; use a newer burnish", path, version,
             kVersion);
    }
    return found;
  }
  return std::nullopt;
}

Folder::Folder(std::string path) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) reject("{}: cannot keep checkpoints there: {}; choose another folder", path_, error.message());
  const AtomicFile writable(path_for(path_, 0));
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Some network file systems have no locks, and fail in other ways.
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    reject("{}: another run is writing its checkpoints there; wait for it, or choose another folder", path_);
  }
  remove_half_written(path_);
}

Folder::~Folder() {
  if (lock_ >= 0) close(lock_);
}

bool Folder::is_empty() const { return checkpoints_in(path_).empty(); }

std::string Folder::save(int64_t step, Safetensors contents, int64_t keep) const {
  contents.metadata[kVersionKey] = std::to_string(kVersion);
  contents.metadata[kChecksumKey] = "";
  contents.metadata["format"] = "pt";  // without it, Hugging Face's loaders refuse a file that has metadata
  std::string path = path_for(path_, step);
  write_safetensors(path, contents);
  auto paths = checkpoints_in(path_);
  for (std::error_code ignored; std::ssize(paths) > keep && paths.begin()->first < step; paths.erase(paths.begin())) {
    fs::remove(paths.begin()->second, ignored);
  }
  return path;
}

void Folder::set_aside(const std::string& path) {
  std::error_code ignored;
  fs::rename(path, path + ".damaged", ignored);
}

}  // namespace burnish::checkpoint
