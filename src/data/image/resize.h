#pragma once

#include "data/image/picture.h"

namespace burnish::data {

/// The numbers are Pillow's, and those of preprocessor_config.json.
enum class Filter { Nearest = 0, Lanczos = 1, Bilinear = 2, Bicubic = 3, Box = 4, Hamming = 5 };

/// What happens along one axis: a part of the picture is scaled, and a part of the result is kept.
struct Scaling {
  int64_t source_begin, source_length;
  int64_t scaled_length;
  int64_t kept_begin, kept_length;
};

/// Rounded to the picture's depth after each axis, as Pillow does it. Without `antialias` the filters are OpenCV's.
Picture resized(const Picture& picture, const Scaling& vertical, const Scaling& horizontal, Filter filter,
                bool antialias);

/// In 8 bits, and scaled down if a side is longer than this.
Picture shrunk(const Picture& picture, int64_t longest_side);

/// The picture's pixel that is nearest to each one that is kept.
std::vector<int64_t> nearest_sources(const Scaling& axis);

}  // namespace burnish::data
