#pragma once

#include "data/image/picture.h"

namespace burnish::data {

/// The numbers are those of preprocessor_config.json.
enum class Filter { Nearest = 0, Lanczos = 1, Bilinear = 2, Bicubic = 3 };

/// What happens along one axis: a part of the picture is scaled, and a part of the result is kept.
struct Scaling {
  int64_t source_begin, source_length;
  int64_t scaled_length;
  int64_t kept_begin, kept_length;
};

/// Antialiased, and rounded to 8 bits after each axis, as Pillow does it.
Picture resized(const Picture& picture, const Scaling& vertical, const Scaling& horizontal, Filter filter);

}  // namespace burnish::data
