#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace burnish {

/// A file that appears whole at `commit`, or not at all.
class AtomicFile {
 public:
  /// Rejects a path that cannot be written, so making one and dropping it checks an output before long work.
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }
  int descriptor() const { return descriptor_; }

  /// Syncs the contents and moves them into place.
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::string temporary_;  // empty for a device such as /dev/null, which a rename would replace
  int descriptor_ = -1;
  size_t written_ = 0;
};

}  // namespace burnish
