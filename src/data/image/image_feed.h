#pragma once

#include <optional>

#include "data/feed.h"
#include "data/image/placement.h"

namespace burnish::data {

/// Decides how each row is augmented, together with the row's number.
struct Augmentation {
  uint64_t seed = 0;
  int64_t epoch = 0;

  bool operator==(const Augmentation&) const = default;
};

/// A column of pictures as a model takes it.
class ImageFeed {
 public:
  ImageFeed(const Column& column, Preparation preparation, Augmentations augmentations, DType dtype,
            bool is_channels_last, int threads);

  bool augments() const { return augmentations_.flips || augmentations_.crops; }

  /// The given rows, in memory that the next call reuses.
  Array gather(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation);

 private:
  void prepare(int64_t row, const std::optional<Augmentation>& augmentation, float* values) const;

  std::function<Picture(int64_t)> picture_;
  Preparation preparation_;
  Augmentations augmentations_;
  DType dtype_;
  bool is_channels_last_;
  int threads_;
  Room values_, converted_;
};

/// Gives `picture` to a uint8 array of [N,H,W], [N,H,W,C] or [N,C,H,W], with 1 or 3 channels. Absent for any other.
std::optional<Column> as_pictures(const Column& column);

}  // namespace burnish::data
