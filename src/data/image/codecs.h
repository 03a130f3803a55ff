#pragma once

#include "data/image/picture.h"

// A file for each format. They give the pixels as they are stored, and picture.cpp makes a picture or a mask of them.
namespace burnish::data {

struct StoredPicture {
  Picture samples;  // with 2 or 4 channels, the last is alpha
  int orientation = 1;
  std::vector<uint8_t> palette;  // red, green and blue for each of 256 indices; or empty
  int bits = 0;                  // of a sample, if fewer than its type has
  bool is_lossy = false;
};

enum class ReadAs { Picture, Mask };

PictureHeader jpeg_header(std::string_view bytes, const std::string& path);
PictureHeader png_header(std::string_view bytes, const std::string& path);
PictureHeader bmp_header(std::string_view bytes, const std::string& path);
PictureHeader webp_header(std::string_view bytes, const std::string& path);
PictureHeader tiff_header(std::string_view bytes, const std::string& path);

StoredPicture decode_jpeg(std::string_view bytes, const std::string& path, ReadAs use);
StoredPicture decode_png(std::string_view bytes, const std::string& path, ReadAs use);
StoredPicture decode_bmp(std::string_view bytes, const std::string& path, ReadAs use);
StoredPicture decode_webp(std::string_view bytes, const std::string& path, ReadAs use);
StoredPicture decode_tiff(std::string_view bytes, const std::string& path, ReadAs use);

bool is_bmp(std::string_view bytes);

/// Rejects a size that is empty, absurd, or more than `most_pixels`, which is all that the file could hold.
void require_plausible_size(Size size, int64_t most_pixels, const std::string& path);

/// EXIF's, or else XMP's. Either may be empty or damaged, and then says nothing.
int orientation_in(std::string_view exif, std::string_view xmp);

Picture upright(Picture stored, int orientation);

}  // namespace burnish::data
