#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace burnish {

/// A file that appears whole at `commit`, or not at all. Until then it has no name, where the file system allows that,
/// so nothing is left behind however the process ends.
class AtomicFile {
 public:
  /// Rejects a path that cannot be written, so making one and dropping it checks an output before long work.
  /// A file that it replaces passes its permissions on. A new one gets `mode`, less the umask.
  explicit AtomicFile(std::string path, mode_t mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }

  mode_t mode() const;

  /// Waits until the contents are on the disk.
  void sync();

  /// Syncs the contents and moves them into place.
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::string temporary_;  // empty for a device such as /dev/null, which a rename would replace
  bool has_name_ = false;
  int descriptor_ = -1;
  size_t written_ = 0;
};

/// The permissions for a file that is made from another: others may read it only if they may read that one.
mode_t mode_of_copy(const std::string& original);

}  // namespace burnish
