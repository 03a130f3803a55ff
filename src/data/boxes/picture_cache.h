#pragma once

#include <atomic>
#include <optional>

#include "data/image/picture.h"

namespace burnish::data {

/// Keeps pictures that have been decoded and scaled, in a temporary file, so that memory does not grow with them.
/// A mosaic takes four for each sample. What does not fit is not kept. Threads may share it.
class PictureCache {
 public:
  struct Entry {
    Size original;
    Picture scaled;  // red, green and blue bytes
  };

  /// No picture may be larger than `largest`.
  PictureCache(int64_t rows, Size largest);
  PictureCache(const PictureCache&) = delete;
  PictureCache& operator=(const PictureCache&) = delete;
  ~PictureCache();

  std::optional<Entry> find(int64_t row) const;
  void keep(int64_t row, const Entry& entry) const;

 private:
  int64_t slot_bytes_;
  int descriptor_;
  mutable std::vector<std::atomic<bool>> is_kept_;
};

}  // namespace burnish::data
