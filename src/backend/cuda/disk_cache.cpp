#include "backend/cuda/disk_cache.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/atomic_file.h"
#include "core/environment.h"
#include "core/errors.h"

namespace burnish::cuda {
namespace {

namespace fs = std::filesystem;

// The version of the format, in which a file is the digest of its contents and then the contents.
constexpr std::string_view kFolder = "cuda-v1";
constexpr size_t kDigestLength = 16;

// Empty if there is nowhere to keep things. A shared folder will not do, since what is in it gets run.
fs::path folder() {
  if (const std::string chosen = environment("BURNISH_CACHE_DIR"); !chosen.empty()) return fs::path(chosen) / kFolder;
  if (const std::string usual = environment("XDG_CACHE_HOME"); !usual.empty())
    return fs::path(usual) / "burnish" / kFolder;
  const std::string home = environment("HOME");
  return home.empty() ? fs::path() : fs::path(home) / ".cache" / "burnish" / kFolder;
}

bool try_to_write(const fs::path& place, const std::string& name, const std::string& contents) {
  if (place.empty()) return false;
  std::error_code ignored;
  fs::create_directories(place, ignored);
  try {
    AtomicFile file(place / name);
    file.write(contents);
    file.commit();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

// FNV-1a.
std::string digest_of(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

std::optional<std::string> recall(const std::string& name) {
  const fs::path place = folder();
  if (place.empty()) return std::nullopt;
  std::ostringstream buffer;
  buffer << std::ifstream(place / name, std::ios::binary).rdbuf();
  const std::string_view file = buffer.view();
  if (file.size() < kDigestLength || !file.starts_with(digest_of(file.substr(kDigestLength)))) return std::nullopt;
  return std::string(file.substr(kDigestLength));
}

// The links are made from a name that only these contents have, since another process may replace any other meanwhile.
void remember(const std::vector<std::string>& names, const std::string& contents) {
  const fs::path place = folder();
  const std::string digest = digest_of(contents);
  if (!try_to_write(place, digest, digest + contents)) return;
  std::error_code ignored;
  for (const std::string& name : names) {
    fs::remove(place / name, ignored);
    std::error_code refused;
    fs::create_hard_link(place / digest, place / name, refused);
    if (refused) try_to_write(place, name, digest + contents);
  }
  fs::remove(place / digest, ignored);
}

std::string keep_source(const std::string& name, const std::string& source) {
  std::error_code ignored;
  for (const fs::path& place : {folder(), fs::temp_directory_path(ignored)}) {
    if (try_to_write(place, name, source)) return place / name;
  }
  return "no file, since neither the cache nor the temporary folder can be written";
}

}  // namespace burnish::cuda
