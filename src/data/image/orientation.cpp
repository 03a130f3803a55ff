#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <new>
#include <optional>

#include "data/image/codecs.h"

namespace burnish::data {
namespace {

// What makes stored pixels upright. Rows and columns are reversed first.
struct Turn {
  explicit Turn(int orientation)
      : transposes(orientation >= 5),
        reverses_columns(orientation == 2 || orientation == 3 || orientation >= 7),
        reverses_rows(orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {}

  bool transposes, reverses_columns, reverses_rows;
};

std::optional<int64_t> exif_orientation(std::string_view exif) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  constexpr size_t kMostBytes = 1 << 16;  // libexif reads no further
  if (exif.empty()) return std::nullopt;
  const std::string block = std::string(exif.starts_with(kPrefix) ? "" : kPrefix).append(exif.substr(0, kMostBytes));
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);  // which would add tags
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(block.data()), block.size());
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr) return std::nullopt;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG && entry->size >= 4) return exif_get_long(entry->data, order);
  return std::nullopt;
}

// It is an attribute or an element.
int xmp_orientation(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation='", "tiff:Orientation>"}) {
    const size_t found = xmp.find(key);
    if (found != std::string_view::npos && found + key.size() < xmp.size()) return xmp[found + key.size()] - '0';
  }
  return 1;
}

}  // namespace

int orientation_in(std::string_view exif, std::string_view xmp) {
  const int64_t stated = exif_orientation(exif).value_or(xmp_orientation(xmp));
  return stated >= 1 && stated <= 8 ? static_cast<int>(stated) : 1;
}

Point PictureHeader::upright(Point point) const {
  const Turn turn(orientation);
  if (turn.reverses_columns) point.x = static_cast<double>(stored.width) - point.x;
  if (turn.reverses_rows) point.y = static_cast<double>(stored.height) - point.y;
  return turn.transposes ? Point{point.y, point.x} : point;
}

Picture upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  const Turn turn(orientation);
  const Size size = PictureHeader{stored.size(), orientation}.size();
  const int64_t bytes = stored.pixel_bytes();
  Picture turned(size.height, size.width, stored.channels, stored.is_deep);
  for (int64_t y = 0; y < stored.height; ++y) {
    const int64_t row = turn.reverses_rows ? stored.height - 1 - y : y;
    for (int64_t x = 0; x < stored.width; ++x) {
      const int64_t column = turn.reverses_columns ? stored.width - 1 - x : x;
      uint8_t* place = turn.transposes ? turned.row(column) + row * bytes : turned.row(row) + column * bytes;
      std::copy_n(stored.row(y) + x * bytes, bytes, place);
    }
  }
  return turned;
}

}  // namespace burnish::data
