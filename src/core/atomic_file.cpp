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

std::string folder_of(const std::string& path) {
  const auto folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::string path_of_descriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// Negative where the file system has no such files, or there is no /proc through which to name one later.
int open_unnamed(const std::string& folder, mode_t mode) {
  const int descriptor = open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor < 0 || access(path_of_descriptor(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

void sync_folder_of(const std::string& path) {
  const int descriptor = open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

AtomicFile::AtomicFile(std::string path, mode_t mode) : path_(std::move(path)) {
  static std::atomic<int> serial{0};
  if (path_.empty()) reject("the output path is empty; give a file name");
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && errno == ENAMETOOLONG) reject("{}: the name is too long; choose a shorter one", path_);
  if (exists && S_ISDIR(status.st_mode)) reject("{}: this is a folder; give a file name to write", path_);
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    std::error_code ignored;
    if (exists && std::filesystem::is_symlink(path_, ignored)) path_ = std::filesystem::canonical(path_).string();
    temporary_ = fmt::format("{}/.burnish-{}-{}.partial", folder_of(path_), getpid(), serial++);
    if (exists) mode = status.st_mode & 0777;
    descriptor_ = open_unnamed(folder_of(path_), mode);
    has_name_ = descriptor_ < 0;
    if (has_name_) descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    if (exists && descriptor_ >= 0) fchmod(descriptor_, mode);
  }
  if (descriptor_ < 0) {
    reject("{}: cannot write there: {}; choose a folder that exists and is writable", path_, std::strerror(errno));
  }
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (has_name_) unlink(temporary_.c_str());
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

mode_t AtomicFile::mode() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 ? status.st_mode & 0777 : 0600;
}

void AtomicFile::sync() {
  if (!temporary_.empty() && fsync(descriptor_) != 0) fail_to_write();
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  sync();
  // A link cannot replace a file, so it takes the temporary name first.
  if (!has_name_) unlink(temporary_.c_str());
  has_name_ = has_name_ || linkat(AT_FDCWD, path_of_descriptor(descriptor_).c_str(), AT_FDCWD, temporary_.c_str(),
                                  AT_SYMLINK_FOLLOW) == 0;
  if (!has_name_ || rename(temporary_.c_str(), path_.c_str()) != 0) fail_to_write();
  has_name_ = false;
  temporary_.clear();
  sync_folder_of(path_);
}

void AtomicFile::fail_to_write() const {
  fail("{}: writing failed: {}; the file was left as it was", path_, std::strerror(errno));
}

mode_t mode_of_copy(const std::string& original) {
  struct stat status{};
  if (stat(original.c_str(), &status) != 0) return 0666;
  return 0600 | ((status.st_mode & S_IRGRP) != 0 ? 0060 : 0) | ((status.st_mode & S_IROTH) != 0 ? 0006 : 0);
}

}  // namespace burnish
