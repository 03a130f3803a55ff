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

constexpr int kMetadataMarker = JPEG_APP0 + 1;

void give_up_jpeg(j_common_ptr decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  static_cast<Guard*>(decoder->client_data)->give_up(message.data());
}

// After these warnings libjpeg makes up the pixels that it lacks. The others are about harmless oddities.
void judge_warning(j_common_ptr decoder, int /*level*/) {
  const int code = decoder->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
    give_up_jpeg(decoder);
  }
}

// A scan of a few bytes can be a pass over the whole picture. Encoders write about ten.
void limit_scans(j_common_ptr decoder) {
  constexpr int kMostScans = 100;
  if (reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number > kMostScans) {
    static_cast<Guard*>(decoder->client_data)->give_up("it has more than 100 scans");
  }
}

class JpegDecoder {
 public:
  JpegDecoder(std::string_view bytes, const std::string& path) : guard(path) {
    constexpr int64_t kMostPixelsPerByte = 1024;  // each block of 64 takes at least a bit
    state.err = jpeg_std_error(&errors_);
    errors_.error_exit = give_up_jpeg;
    errors_.emit_message = judge_warning;
    guard.run([&] {
      jpeg_create_decompress(&state);
      state.progress = &progress_;
      jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&state, kMetadataMarker, 0xFFFF);
      jpeg_read_header(&state, TRUE);
    });
    require_plausible_size({state.image_height, state.image_width}, kMostPixelsPerByte * std::ssize(bytes), path);
    if (state.out_color_space == JCS_UNKNOWN) reject_picture(path, "its channels are not grey, RGB or CMYK");
  }

  PictureHeader header() const {
    using namespace std::string_view_literals;
    return {{state.image_height, state.image_width},
            orientation_in(marker_after("Exif\0\0"sv), marker_after("http://ns.adobe.com/xap/1.0/\0"sv))};
  }

  Guard guard;
  jpeg_decompress_struct state{.client_data = &guard};

 private:
  std::string_view marker_after(std::string_view prefix) const {
    for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view contents(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (contents.starts_with(prefix)) return contents.substr(prefix.size());
    }
    return {};
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = limit_scans};
  std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner_{&state, jpeg_destroy_decompress};
};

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

PictureHeader jpeg_header(std::string_view bytes, const std::string& path) { return JpegDecoder(bytes, path).header(); }

StoredPicture decode_jpeg(std::string_view bytes, const std::string& path, ReadAs /*use*/) {
  JpegDecoder decoder(bytes, path);
  const int orientation = decoder.header().orientation;
  jpeg_decompress_struct& state = decoder.state;
  decoder.guard.run([&] { jpeg_start_decompress(&state); });
  Picture picture(state.output_height, state.output_width, state.output_components);
  decoder.guard.run([&] {
    while (state.output_scanline < state.output_height) {
      JSAMPROW row = picture.row(state.output_scanline);
      jpeg_read_scanlines(&state, &row, 1);
    }
  });
  return {.samples = picture.channels == 4 ? from_inks(picture) : std::move(picture),
          .orientation = orientation,
          .is_lossy = true};
}

}  // namespace burnish::data
