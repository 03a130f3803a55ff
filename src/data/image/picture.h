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
  /// A pixel that is not grey has this, plus its colour as 0xRRGGBB.
  static constexpr int32_t kColour = 1 << 24;

  int64_t height = 0, width = 0;
  std::vector<int32_t> labels;

  /// It was compressed as a photo is, so the values near an edge are not labels.
  bool is_lossy = false;

  /// Red, green and blue for each label, if they are a palette's indices.
  std::vector<uint8_t> palette;

  Size size() const { return {height, width}; }
};

/// What a file says before its pixels.
struct PictureHeader {
  Size stored;
  int orientation = 1;  // EXIF's, from 1 for upright to 8

  /// That of the upright picture, which read_picture gives.
  Size size() const { return orientation >= 5 ? Size{stored.width, stored.height} : stored; }

  /// Where a point of the stored pixels lies in the upright picture.
  Point upright(Point point) const;
};

/// True for the start of a JPEG, PNG, BMP, WebP or TIFF file. It looks at no more than `kPictureSignatureBytes`.
bool is_picture(std::string_view bytes);
constexpr size_t kPictureSignatureBytes = 18;

PictureHeader read_picture_header(const std::string& path);

/// Upright. A transparent picture is laid on white, or on black if all that it shows is white.
Picture read_picture(const std::string& path);

/// The same for a file's contents. `path` is for messages.
Picture decode_picture(std::string_view bytes, const std::string& path);

/// Upright, with a palette's indices or the grey values as they are stored. A transparent pixel is 0.
Mask read_mask(const std::string& path);

/// The same for a picture that is decoded already.
Mask mask_of(const Picture& picture);

/// With a `palette`, of red, green and blue bytes, the picture has one channel of 8 bits, which are its indices.
std::string encode_png(const Picture& picture, std::span<const uint8_t> palette = {});

/// True for a file that `encode_png` made.
bool is_own_png(const std::string& path);

Picture in_grey(const Picture& colour);

[[noreturn]] void reject_picture(const std::string& path, std::string_view cause);

}  // namespace burnish::data
