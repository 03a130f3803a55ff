#pragma once

#include <string>
#include <string_view>

#include "core/array.h"

namespace burnish::data {

/// The descriptor of a new file that has no name. Negative if none can be made, as errno then explains.
int open_temporary_file();

/// Bytes that are written once and then read: in memory while they are few, and after that in a temporary file that has
/// no name, so that nothing is left behind however the process ends.
class Spool {
 public:
  Spool() = default;
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  void write(std::string_view bytes);
  void write(const void* data, size_t size) { write({static_cast<const char*>(data), size}); }

  template <class Number>
  void add(Number number) {
    write(&number, sizeof number);
  }

  int64_t size() const { return size_; }

  /// All that was written, as uint8. Call it once.
  Array finish();

 private:
  void flush();

  std::string pending_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace burnish::data
