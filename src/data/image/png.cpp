#include <png.h>

#include <algorithm>
#include <new>

#include "data/image/guarded.h"

namespace burnish::data {
namespace {

void give_up(png_structp decoder, png_const_charp message) {
  static_cast<Guard*>(png_get_error_ptr(decoder))->give_up(message);
}

void supply(png_structp decoder, png_bytep destination, size_t size) {
  std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(decoder));
  if (size > rest.size()) png_error(decoder, "it is cut short");
  std::copy_n(rest.begin(), size, destination);
  rest.remove_prefix(size);
}

struct Decoder {
  explicit Decoder(Guard& guard)
      : png(png_create_read_struct(PNG_LIBPNG_VER_STRING, &guard, give_up, [](png_structp, png_const_charp) {})),
        info(png_create_info_struct(png)) {}
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png;
  png_infop info;
};

}  // namespace

Picture decode_png(std::string_view bytes, const std::string& path) {
  constexpr int64_t kMostPixelsPerByte = 8 * 1032;  // a bit each, deflated as far as anything can be
  Guard guard(path);
  const Decoder decoder(guard);
  png_structp png = decoder.png;
  png_infop info = decoder.info;
  if (info == nullptr) throw std::bad_alloc();
  std::string_view rest = bytes;
  guard.run([&] {
    png_set_read_fn(png, &rest, supply);
    // Of the optional chunks only EXIF matters, and compressed text could unpack to gigabytes.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png, info);
  });
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  require_plausible_size(height, width, kMostPixelsPerByte * std::ssize(bytes), path);
  Picture picture(height, width, (png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1);
  guard.run([&] {
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (int64_t i = 0; i < passes * height; ++i) png_read_row(png, picture.row(i % height), nullptr);
    png_read_end(png, info);
  });
  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(png, info, &exif_size, &exif);
  return upright(std::move(picture), {exif, exif_size});
}

}  // namespace burnish::data
