#include <array>
#include <cstdio>
#include <memory>

#include "data/image/guarded.h"

// These need <cstdio> before them, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace burnish::data {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;

void give_up(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  static_cast<Guard*>(decoder->client_data)->give_up(message.data());
}

// After these warnings libjpeg makes up the pixels that it lacks. The others are about harmless oddities.
void judge_warning(j_common_ptr decoder, int /*level*/) {
  const int code = decoder->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
    give_up(decoder);
  }
}

// A scan of a few bytes can be a pass over the whole picture. Encoders write about ten.
void limit_scans(j_common_ptr decoder) {
  constexpr int kMostScans = 100;
  if (reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number > kMostScans) {
    static_cast<Guard*>(decoder->client_data)->give_up("it has more than 100 scans");
  }
}

std::vector<uint8_t> exif_of(const jpeg_decompress_struct& decoder) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    if (std::string_view(reinterpret_cast<const char*>(marker->data), marker->data_length).starts_with(kPrefix)) {
      return {marker->data + kPrefix.size(), marker->data + marker->data_length};
    }
  }
  return {};
}

// JPEG files hold their inks inverted, so that 255 is none.
Picture from_inks(const Picture& inks) {
  Picture colour(inks.height, inks.width, 3);
  for (size_t i = 0; i < colour.pixels.size(); ++i) {
    const uint8_t* pixel = &inks.pixels[i / 3 * 4];
    colour.pixels[i] = (pixel[i % 3] * pixel[3] + 127) / 255;
  }
  return colour;
}

}  // namespace

Picture decode_jpeg(std::string_view bytes, const std::string& path) {
  constexpr int64_t kMostPixelsPerByte = 1024;  // each block of 64 takes at least a bit
  Guard guard(path);
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  jpeg_decompress_struct decoder{.err = jpeg_std_error(&errors), .client_data = &guard};
  errors.error_exit = give_up;
  errors.emit_message = judge_warning;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(&decoder, jpeg_destroy_decompress);
  guard.run([&] {
    jpeg_create_decompress(&decoder);
    decoder.progress = &progress;
    jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&decoder, kExifMarker, 0xFFFF);
    jpeg_read_header(&decoder, TRUE);
  });
  require_plausible_size(decoder.image_height, decoder.image_width, kMostPixelsPerByte * std::ssize(bytes), path);
  if (decoder.out_color_space == JCS_UNKNOWN) reject_picture(path, "its channels are not grey, RGB or CMYK");
  const std::vector<uint8_t> exif = exif_of(decoder);
  guard.run([&] { jpeg_start_decompress(&decoder); });
  Picture picture(decoder.output_height, decoder.output_width, decoder.output_components);
  guard.run([&] {
    while (decoder.output_scanline < decoder.output_height) {
      JSAMPROW row = picture.row(decoder.output_scanline);
      jpeg_read_scanlines(&decoder, &row, 1);
    }
  });
  return upright(picture.channels == 4 ? from_inks(picture) : std::move(picture), exif);
}

}  // namespace burnish::data
