#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "data/image/codecs.h"

namespace burnish::data {
namespace {

const uint8_t* unsigned_bytes(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

std::string_view chunk_of(const WebPDemuxer* demuxer, const char* kind) {
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(demuxer, kind, 1, &found) == 0) return {};
  const std::string_view contents(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return contents;
}

WebPBitstreamFeatures features_of(std::string_view bytes, const std::string& path) {
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(unsigned_bytes(bytes), bytes.size(), &features) != VP8_STATUS_OK) {
    reject_picture(path, "its header is damaged");
  }
  if (features.has_animation != 0) reject_picture(path, "it is an animation, and not one picture");
  require_plausible_size({features.height, features.width}, INT64_MAX, path);
  return features;
}

}  // namespace

PictureHeader webp_header(std::string_view bytes, const std::string& path) {
  const WebPBitstreamFeatures features = features_of(bytes, path);
  const WebPData data{unsigned_bytes(bytes), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> demuxer(WebPDemux(&data), WebPDemuxDelete);
  if (!demuxer) reject_picture(path, "it is damaged or cut short");
  return {{features.height, features.width},
          orientation_in(chunk_of(demuxer.get(), "EXIF"), chunk_of(demuxer.get(), "XMP "))};
}

StoredPicture decode_webp(std::string_view bytes, const std::string& path, ReadAs /*use*/) {
  constexpr int kLossless = 2;
  const int orientation = webp_header(bytes, path).orientation;
  const WebPBitstreamFeatures features = features_of(bytes, path);
  Picture samples(features.height, features.width, features.has_alpha != 0 ? 4 : 3);
  const auto decode = features.has_alpha != 0 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  const auto stride = static_cast<int>(samples.width * samples.channels);
  if (decode(unsigned_bytes(bytes), bytes.size(), samples.row(0), samples.pixels.size(), stride) == nullptr) {
    reject_picture(path, "it is damaged or cut short");
  }
  return {.samples = std::move(samples), .orientation = orientation, .is_lossy = features.format != kLossless};
}

}  // namespace burnish::data
