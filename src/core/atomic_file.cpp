#include "core/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/errors.h"

namespace burnish {
namespace {

void sync_folder_of(const std::string& path) {
  const auto folder = std::filesystem::path(path).parent_path();
  const int descriptor = open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  static std::atomic<int> serial{0};
  if (path_.empty()) reject("the output path is empty; give a file name");
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) reject("{}: this is a folder; give a file name to write", path_);
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    std::error_code ignored;
    if (exists && std::filesystem::is_symlink(path_, ignored)) path_ = std::filesystem::canonical(path_).string();
    temporary_ = fmt::format("{}.{}-{}.partial", path_, getpid(), serial++);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (exists && descriptor_ >= 0) fchmod(descriptor_, status.st_mode & 0777);
  }
  if (descriptor_ < 0) {
    reject("{}: cannot write there: {}; choose a folder that exists and is writable", path_, std::strerror(errno));
  }
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

// The disk starts on each chunk while the next is copied, which leaves less for `commit` to wait for.
void AtomicFile::write(const void* data, size_t size) {
  constexpr size_t kChunk = size_t{4} << 20;
  const auto* next = static_cast<const char*>(data);
  while (size > 0) {
    const ssize_t written = ::write(descriptor_, next, std::min(size, kChunk - written_ % kChunk));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_to_write();
    next += written;
    size -= written;
    written_ += written;
    if (written_ % kChunk == 0)
      sync_file_range(descriptor_, static_cast<off_t>(written_ - kChunk), kChunk, SYNC_FILE_RANGE_WRITE);
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail_to_write();
  temporary_.clear();
  sync_folder_of(path_);
}

void AtomicFile::fail_to_write() const {
  fail("{}: writing failed: {}; the file was left as it was", path_, std::strerror(errno));
}

}  // namespace burnish
