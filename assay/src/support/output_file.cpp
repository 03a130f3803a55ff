#include "support/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>
#include <filesystem>

#include "support/error.h"
#include "support/paths.h"

namespace assay {
namespace {

/// A device, a pipe or a descriptor of the caller's, which a rename would destroy.
bool is_stream(const std::string& path) {
  struct stat status{};
  if (path.starts_with("/dev/fd/") || path.starts_with("/proc/") || path == "/dev/stderr") return true;
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

class OutputFile {
 public:
  OutputFile(const std::string& path, bool in_place) : path_(path) {
    if (is_standard_output(path)) {
      stream_ = stdout;
    } else if (in_place) {
      stream_ = std::fopen(path.c_str(), "abe");
    } else {
      open_temporary();
    }
    if (stream_ == nullptr) fail(errno);
  }

  ~OutputFile() {
    if (stream_ != stdout) std::fclose(stream_);
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view piece) {
    if (std::fwrite(piece.data(), 1, piece.size(), stream_) != piece.size()) fail(errno);
  }

  void commit() {
    if (std::fflush(stream_) != 0) fail(errno);
    if (!temporary_.empty() && std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail(errno);
    temporary_.clear();
  }

 private:
  void open_temporary() {
    destination_ = resolve_path(path_);
    struct stat old{};
    const bool replaces = stat(destination_.c_str(), &old) == 0;
    if (!replaces && errno != ENOENT) fail(errno);
    if (path_.ends_with('/') || (replaces && S_ISDIR(old.st_mode))) fail(EISDIR);
    if (replaces && ((old.st_mode & 0222) == 0 || access(destination_.c_str(), W_OK) != 0)) fail(EACCES);
    const std::filesystem::path folder = std::filesystem::path(destination_).parent_path();
    std::error_code reported_by_fopen;
    std::filesystem::create_directories(folder, reported_by_fopen);
    temporary_ = folder / (".assay-" + std::to_string(getpid()) + "-" + std::to_string(std::time(nullptr)) + ".part");
    stream_ = std::fopen(temporary_.c_str(), "wbxe");
    if (stream_ == nullptr || !replaces) return;
    // Without the old group, that group's permissions would go to another.
    const int file = fileno(stream_);
    const bool same_group = fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
    fchmod(file, old.st_mode & (same_group ? 0777 : 0707));
  }

  [[noreturn]] void fail(int error) const { throw InputError(path_ + ": cannot write it: " + std::strerror(error)); }

  std::string path_;
  std::string destination_;
  std::string temporary_;
  std::FILE* stream_ = nullptr;
};

}  // namespace

bool is_standard_output(const std::string& path) {
  return path == "-" || (path != "/dev/null" && is_same_file(path, "/proc/self/fd/1"));
}

void check_writable(const std::string& path) {
  if (!is_stream(path)) const OutputFile trial(path, false);  // opening a pipe would use it up
}

void write_file(const std::string& path, const std::function<void(const Sink&)>& write) {
  OutputFile file(path, is_stream(path));
  write([&](std::string_view piece) { file.write(piece); });
  file.commit();
}

void append_to_file(const std::string& path, std::string_view text) {
  OutputFile file(path, true);
  file.write(text);
  file.commit();
}

}  // namespace assay
