#pragma once

#include <atomic>
#include <optional>

#include "data/image/picture.h"

namespace burnish::data {

/// Keeps pictures that have been decoded and scaled, in a temporary file, so that memory does not grow with them.
/// What does not fit is not kept. Threads may share it.
class PictureCache {
 public:
  struct Entry {
    Size original;
    Picture scaled;
  };

  /// A slot holds `largest` in 8-bit colour. Unless the rows will surely be read again, each is kept the second time.
  PictureCache(int64_t rows, Size largest, bool are_read_again);
  PictureCache(const PictureCache&) = delete;
  PictureCache& operator=(const PictureCache&) = delete;
  ~PictureCache();

  std::optional<Entry> find(int64_t row) const;
  void keep(int64_t row, const Entry& entry) const;

 private:
  enum class Slot : uint8_t { Unused, Offered, Filled };

  bool are_read_again_;
  int64_t slot_bytes_;
  int descriptor_;
  mutable std::vector<std::atomic<Slot>> slots_;
};

}  // namespace burnish::data
