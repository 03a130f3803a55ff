#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/image/geometry.h"

namespace burnish::data {

/// Pixels row by row, with their channels together: one for grey, or red, green and blue.
struct Picture {
  int64_t height = 0, width = 0, channels = 0;
  bool is_deep = false;  // a sample is a uint16_t, and not a byte
  std::vector<uint8_t> pixels;

  Picture() = default;
  Picture(int64_t rows, int64_t columns, int64_t depth, bool deep = false)
      : height(rows), width(columns), channels(depth), is_deep(deep), pixels(rows * columns * pixel_bytes()) {}

  Size size() const { return {height, width}; }
  int64_t pixel_bytes() const { return channels * (is_deep ? 2 : 1); }

  template <class Sample = uint8_t>
  Sample* row(int64_t y) {
    return reinterpret_cast<Sample*>(pixels.data() + y * width * pixel_bytes());
  }
  template <class Sample = uint8_t>
  const Sample* row(int64_t y) const {
    return reinterpret_cast<const Sample*>(pixels.data() + y * width * pixel_bytes());
  }
};

/// A label for each pixel, row by row.
struct Mask {
  int64_t height = 0, width = 0;
  std::vector<int32_t> labels;

  Size size() const { return {height, width}; }
};

bool is_jpeg(std::string_view bytes);
bool is_png(std::string_view bytes);

/// Decodes a JPEG or PNG file and turns it as its EXIF data says. Alpha is dropped.
Picture read_picture(const std::string& path);

Picture in_grey(const Picture& colour);

// For the decoders.

Picture decode_jpeg(std::string_view bytes, const std::string& path);
Picture decode_png(std::string_view bytes, const std::string& path);

[[noreturn]] void reject_picture(const std::string& path, std::string_view cause);

/// Rejects a size that is absurd, or more than `most_pixels`, which is all that the file could hold.
void require_plausible_size(int64_t height, int64_t width, int64_t most_pixels, const std::string& path);

/// `exif` is a TIFF header and what follows it. One that is empty or damaged changes nothing.
Picture upright(Picture picture, std::span<const uint8_t> exif);

}  // namespace burnish::data
