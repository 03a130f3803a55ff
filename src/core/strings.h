#pragma once

#include <forward_list>
#include <memory>
#include <string>

#include "core/locks.h"

// An element of a tensor of strings is a pointer to a std::string, or null for "", so kernels move it like any number.
// The text belongs to the array that it was written to. Where that is borrowed memory, as in a plan's arena, it belongs
// to the thread's StringScope, and with none it is kept for good, once for each distinct text.
namespace burnish {

class StringPool {
 public:
  /// Threads may add at once.
  const std::string* add(std::string_view text);

 private:
  Mutex mutex_;
  std::forward_list<std::string> texts_;
};

/// While it lives, it owns the text that this thread writes to borrowed memory.
class StringScope {
 public:
  StringScope();
  StringScope(const StringScope&) = delete;
  StringScope& operator=(const StringScope&) = delete;
  ~StringScope();

 private:
  StringPool pool_;
  StringPool* outer_;
};

/// Memory for this many empty strings, which owns the text that is written to it.
std::shared_ptr<void> allocate_strings(size_t count);

/// A copy of `text` for an element in `storage` to point to.
const std::string* kept_string(const std::shared_ptr<void>& storage, std::string_view text);

/// A copy that lives as long as the process.
const std::string* interned_string(std::string_view text);

}  // namespace burnish
