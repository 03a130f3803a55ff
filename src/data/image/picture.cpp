#include "data/image/picture.h"

#include <algorithm>

#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::data {
namespace {

// From 1, for upright, to 8.
int64_t orientation_in(std::span<const uint8_t> exif) {
  constexpr int64_t kTag = 0x112, kEntryBytes = 12;
  const auto number_at = [&](int64_t offset, int64_t size) {
    int64_t value = 0;
    if (offset + size > std::ssize(exif)) return value;
    for (int64_t i = 0; i < size; ++i) value = value << 8 | exif[offset + (exif[0] == 'M' ? i : size - 1 - i)];
    return value;
  };
  const int64_t directory = number_at(4, 4);
  for (int64_t i = 0; i < number_at(directory, 2); ++i) {
    const int64_t entry = directory + 2 + i * kEntryBytes;
    if (number_at(entry, 2) == kTag) return number_at(entry + 8, 2);
  }
  return 1;
}

}  // namespace

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }
bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }

Picture read_picture(const std::string& path) {
  const MappedFile file(path);
  const std::string_view bytes = text_of(file);
  return is_png(bytes) ? decode_png(bytes, path) : decode_jpeg(bytes, path);
}

Picture in_grey(const Picture& colour) {
  Picture grey(colour.height, colour.width, 1);
  const uint8_t* pixel = colour.pixels.data();
  for (uint8_t& value : grey.pixels) {
    value = (pixel[0] * 19595 + pixel[1] * 38470 + pixel[2] * 7471 + 0x8000) >> 16;  // BT.601, in 16 bits
    pixel += 3;
  }
  return grey;
}

void reject_picture(const std::string& path, std::string_view cause) {
  reject("{}: the image cannot be read ({}); replace or remove it", path, cause);
}

void require_plausible_size(int64_t height, int64_t width, int64_t most_pixels, const std::string& path) {
  constexpr int64_t kLargest = int64_t{1} << 28;
  if (height * width > std::min(most_pixels, kLargest)) {
    reject_picture(path, fmt::format("{}x{} pixels are more than {}", width, height,
                                     height * width > most_pixels ? "the file can hold" : "burnish takes"));
  }
}

Picture upright(Picture picture, std::span<const uint8_t> exif) {
  const int64_t orientation = orientation_in(exif);
  if (orientation < 2 || orientation > 8) return picture;
  const bool transposes = orientation >= 5;
  const bool reverses_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reverses_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t depth = picture.channels;
  Picture turned(transposes ? picture.width : picture.height, transposes ? picture.height : picture.width, depth);
  for (int64_t y = 0; y < picture.height; ++y) {
    const int64_t row = reverses_rows ? picture.height - 1 - y : y;
    for (int64_t x = 0; x < picture.width; ++x) {
      const int64_t column = reverses_columns ? picture.width - 1 - x : x;
      uint8_t* place = transposes ? turned.row(column) + row * depth : turned.row(row) + column * depth;
      for (int64_t c = 0; c < depth; ++c) place[c] = picture.row(y)[x * depth + c];
    }
  }
  return turned;
}

}  // namespace burnish::data
