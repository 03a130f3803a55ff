#pragma once

#include <map>

#include "tasks/pixels/picture_column.h"

namespace burnish::tasks {

/// What all the masks of a data set hold. A value is a label of `data::Mask`.
struct MaskCensus {
  struct Value {
    double pixels = 0;
    int64_t masks = 0;
    int64_t first_row = INT64_MAX;

    /// The sums, over those masks, of how far right of the middle it lies, in widths, and of that squared.
    double offsets = 0, squared_offsets = 0;
  };

  std::map<int32_t, Value> values;
  int64_t masks = 0;
  int64_t empty_masks = 0;  // that hold only zeros

  /// The masks are black and white, with grey at the edges, from JPEG or a soft brush. They are counted as 0 and 255.
  bool is_blurred = false;

  /// Reads every mask. Rejects one of another size than its image, and masks whose values cannot be labels.
  static MaskCensus of(const PictureColumn& masks, const PictureColumn& images, int threads);

  bool holds_only(std::initializer_list<int32_t> allowed) const;
};

constexpr int32_t kWhiteValue = 255;

/// 0 or 255, for a value of a blurred mask.
int32_t sharpened(int32_t value);

/// "7", or "#ff8000" for a colour.
std::string value_text(int32_t value);

}  // namespace burnish::tasks
