#include <png.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <new>

#include "data/image/guarded.h"

namespace burnish::data {
namespace {

// The tEXt chunk by which burnish knows its own files.
constexpr std::string_view kSoftware{"Software\0burnish", 16};

void give_up_png(png_structp png, png_const_charp message) {
  static_cast<Guard*>(png_get_error_ptr(png))->give_up(message);
}
void ignore_png_warning(png_structp /*png*/, png_const_charp /*message*/) {}

void supply(png_structp decoder, png_bytep destination, size_t size) {
  std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(decoder));
  if (size > rest.size()) png_error(decoder, "it is cut short");
  std::copy_n(rest.begin(), size, destination);
  rest.remove_prefix(size);
}

void collect(png_structp encoder, png_bytep bytes, size_t size) {
  static_cast<std::string*>(png_get_io_ptr(encoder))->append(reinterpret_cast<const char*>(bytes), size);
}

// The chunks that hold it may follow the pixels, which libpng would have to unpack to reach them.
int png_orientation(std::string_view bytes) {
  constexpr size_t kSignature = 8, kFraming = 12;  // a chunk's length, kind and checksum
  std::string_view exif, xmp;
  for (std::string_view rest = bytes.substr(kSignature); rest.size() >= kFraming;) {
    const size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(rest.data()));
    if (length > rest.size() - kFraming) break;
    const std::string_view kind = rest.substr(4, 4), contents = rest.substr(8, length);
    if (kind == "eXIf") exif = contents;
    if (kind == "iTXt" && contents.starts_with("XML:com.adobe.xmp")) xmp = contents;
    rest.remove_prefix(length + kFraming);
  }
  return orientation_in(exif, xmp);
}

struct PngDecoder {
  explicit PngDecoder(const std::string& path)
      : guard(path),
        png(png_create_read_struct(PNG_LIBPNG_VER_STRING, &guard, give_up_png, ignore_png_warning)),
        info(png_create_info_struct(png)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }

  PictureHeader read_header(std::string_view bytes, const std::string& path) {
    constexpr int64_t kMostPixelsPerByte = 8 * 1032;  // a bit each, deflated as far as anything can be
    if (info == nullptr) throw std::bad_alloc();
    rest = bytes;
    guard.run([&] {
      png_set_read_fn(png, &rest, supply);
      // This skips the optional chunks, whose compressed text could unpack to gigabytes.
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png, info);
    });
    const Size size{png_get_image_height(png, info), png_get_image_width(png, info)};
    require_plausible_size(size, kMostPixelsPerByte * std::ssize(bytes), path);
    return {size, png_orientation(bytes)};
  }

  Guard guard;
  png_structp png;
  png_infop info;
  std::string_view rest;
};

struct PngEncoder {
  PngEncoder()
      : png(png_create_write_struct(PNG_LIBPNG_VER_STRING, &guard, give_up_png, ignore_png_warning)),
        info(png_create_info_struct(png)) {}
  PngEncoder(const PngEncoder&) = delete;
  PngEncoder& operator=(const PngEncoder&) = delete;
  ~PngEncoder() { png_destroy_write_struct(&png, &info); }

  Guard guard{"a new PNG file"};
  png_structp png;
  png_infop info;
};

}  // namespace

PictureHeader png_header(std::string_view bytes, const std::string& path) {
  return PngDecoder(path).read_header(bytes, path);
}

StoredPicture decode_png(std::string_view bytes, const std::string& path, ReadAs use) {
  PngDecoder decoder(path);
  const PictureHeader header = decoder.read_header(bytes, path);
  png_structp png = decoder.png;
  png_infop info = decoder.info;
  int64_t passes = 1;
  decoder.guard.run([&] {
    (use == ReadAs::Mask ? png_set_packing : png_set_expand)(png);
    png_set_swap(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  const auto [height, width] = header.stored;
  Picture samples(height, width, png_get_channels(png, info), png_get_bit_depth(png, info) == 16);
  decoder.guard.run([&] {
    for (int64_t i = 0; i < passes * samples.height; ++i) png_read_row(png, samples.row(i % samples.height), nullptr);
    png_read_end(png, nullptr);
  });
  StoredPicture stored{std::move(samples), header.orientation};
  png_colorp colours = nullptr;
  int count = 0;
  if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE && png_get_PLTE(png, info, &colours, &count) != 0) {
    stored.palette.resize(3 * PNG_MAX_PALETTE_LENGTH);
    std::copy_n(reinterpret_cast<const uint8_t*>(colours), 3 * count, stored.palette.begin());
  }
  return stored;
}

std::string encode_png(const Picture& picture, std::span<const uint8_t> palette) {
  PngEncoder encoder;
  png_structp png = encoder.png;
  png_infop info = encoder.info;
  if (info == nullptr) throw std::bad_alloc();
  const int kind = !palette.empty()        ? PNG_COLOR_TYPE_PALETTE
                   : picture.channels == 1 ? PNG_COLOR_TYPE_GRAY
                                           : PNG_COLOR_TYPE_RGB;
  std::string bytes;
  encoder.guard.run([&] {
    png_set_write_fn(png, &bytes, collect, [](png_structp) {});
    png_set_IHDR(png, info, picture.width, picture.height, picture.is_deep ? 16 : 8, kind, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (!palette.empty())
      png_set_PLTE(png, info, reinterpret_cast<png_const_colorp>(palette.data()), static_cast<int>(palette.size() / 3));
    png_write_info(png, info);
    png_write_chunk(png, reinterpret_cast<png_const_bytep>("tEXt"), reinterpret_cast<png_const_bytep>(kSoftware.data()),
                    kSoftware.size());
    png_set_swap(png);
    for (int64_t y = 0; y < picture.height; ++y) png_write_row(png, picture.row(y));
    png_write_end(png, nullptr);
  });
  return bytes;
}

bool is_own_png(const std::string& path) {
  std::array<char, 1024> start{};  // past the longest palette
  std::ifstream file(path, std::ios::binary);
  const std::string_view bytes(start.data(), file.read(start.data(), start.size()).gcount());
  return bytes.starts_with("\x89PNG") && bytes.find(kSoftware) != std::string_view::npos;
}

}  // namespace burnish::data
