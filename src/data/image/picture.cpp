#include "data/image/picture.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/image/codecs.h"

namespace burnish::data {
namespace {

struct Codec {
  bool (*matches)(std::string_view bytes);
  PictureHeader (*header)(std::string_view bytes, const std::string& path);
  StoredPicture (*decode)(std::string_view bytes, const std::string& path, ReadAs use);
};

bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }
bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }
bool is_webp(std::string_view bytes) {
  return bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP";
}

bool is_tiff(std::string_view bytes) {
  using namespace std::string_view_literals;
  const std::string_view start = bytes.substr(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

constexpr auto kCodecs = std::to_array<Codec>({{is_jpeg, jpeg_header, decode_jpeg},
                                               {is_png, png_header, decode_png},
                                               {is_bmp, bmp_header, decode_bmp},
                                               {is_webp, webp_header, decode_webp},
                                               {is_tiff, tiff_header, decode_tiff}});

const Codec& codec_for(std::string_view bytes, const std::string& path) {
  for (const Codec& codec : kCodecs) {
    if (codec.matches(bytes)) return codec;
  }
  reject_picture(path, "it is not a JPEG, PNG, BMP, WebP or TIFF file");
}

template <class Sample>
std::span<const Sample> samples_of(const Picture& picture) {
  return {picture.row<Sample>(0), picture.pixels.size() / sizeof(Sample)};
}

Picture through_palette(const Picture& indices, const std::vector<uint8_t>& palette) {
  Picture colour(indices.height, indices.width, 3);
  uint8_t* pixel = colour.row(0);
  for (const uint8_t index : indices.pixels) pixel = std::copy_n(&palette[3 * index], 3, pixel);
  return colour;
}

template <class Sample>
void stretch_to_full_range(Picture& picture, int bits) {
  const uint64_t largest = (1 << bits) - 1;
  std::ranges::transform(samples_of<Sample>(picture), picture.row<Sample>(0), [&](Sample sample) {
    return (uint64_t{sample} * std::numeric_limits<Sample>::max() + largest / 2) / largest;
  });
}

// Some programs write an alpha channel of zeros, and mean nothing by it. This gives 0 for one.
template <class Sample>
uint64_t largest_alpha(const Picture& picture) {
  const std::span<const Sample> samples = samples_of<Sample>(picture);
  Sample largest = 0;
  for (size_t i = picture.channels - 1; i < samples.size(); i += picture.channels)
    largest = std::max(largest, samples[i]);
  return largest;
}

// A drawing may be all in its alpha channel, so the ground must differ from its strokes.
template <class Sample>
Picture laid_on_ground(const Picture& picture) {
  constexpr uint64_t kWhite = std::numeric_limits<Sample>::max();
  const std::span<const Sample> samples = samples_of<Sample>(picture);
  const int64_t colours = picture.channels - 1;
  const uint64_t most_opaque = largest_alpha<Sample>(picture);
  uint64_t darkest = kWhite;
  for (size_t i = 0; i < samples.size(); i += picture.channels) {
    if (2 * uint64_t{samples[i + colours]} < most_opaque) continue;
    darkest = std::min<uint64_t>(darkest, std::ranges::min(samples.subspan(i, colours)));
  }
  const uint64_t ground = darkest > kWhite * 7 / 8 ? 0 : kWhite;
  Picture result(picture.height, picture.width, colours, picture.is_deep);
  Sample* next = result.row<Sample>(0);
  for (size_t i = 0; i < samples.size(); i += picture.channels) {
    const uint64_t alpha = most_opaque == 0 ? kWhite : samples[i + colours];
    for (const Sample sample : samples.subspan(i, colours))
      *next++ = (sample * alpha + ground * (kWhite - alpha) + kWhite / 2) / kWhite;
  }
  return result;
}

template <class Sample>
Picture as_picture(StoredPicture stored) {
  if (!stored.palette.empty()) return through_palette(stored.samples, stored.palette);
  if (stored.bits > 0) stretch_to_full_range<Sample>(stored.samples, stored.bits);
  return stored.samples.channels % 2 == 0 ? laid_on_ground<Sample>(stored.samples) : std::move(stored.samples);
}

template <class Sample>
std::vector<int32_t> labels_of(const Picture& picture) {
  const std::span<const Sample> samples = samples_of<Sample>(picture);
  const uint64_t most_opaque = picture.channels % 2 == 0 ? largest_alpha<Sample>(picture) : 0;
  const auto is_clear = [&](size_t i) {
    return most_opaque > 0 && 2 * uint64_t{samples[i + picture.channels - 1]} < most_opaque;
  };
  bool has_clear_ground = false;
  for (size_t i = 0; most_opaque > 0 && i < samples.size(); i += picture.channels) has_clear_ground |= is_clear(i);
  std::vector<int32_t> labels;
  labels.reserve(picture.size().area());
  for (size_t i = 0; i < samples.size(); i += picture.channels) {
    int32_t label = samples[i];
    if (picture.channels >= 3 && (samples[i + 1] != label || samples[i + 2] != label)) {
      const auto byte = [&](size_t channel) { return samples[i + channel] >> (picture.is_deep ? 8 : 0); };
      label = Mask::kColour | byte(0) << 16 | byte(1) << 8 | byte(2);
    }
    if (label == 0 && has_clear_ground) label = Mask::kColour;  // black strokes are not the ground
    labels.push_back(is_clear(i) ? 0 : label);
  }
  return labels;
}

template <class Sample>
Picture luma_of(const Picture& colour) {
  Picture grey(colour.height, colour.width, 1, colour.is_deep);
  const Sample* pixel = colour.row<Sample>(0);
  for (Sample& value : std::span(grey.row<Sample>(0), grey.size().area())) {
    value = (pixel[0] * 19595U + pixel[1] * 38470U + pixel[2] * 7471U + 0x8000) >> 16;  // BT.601, in 16 bits
    pixel += 3;
  }
  return grey;
}

}  // namespace

bool is_picture(std::string_view bytes) {
  return std::ranges::any_of(kCodecs, [&](const Codec& codec) { return codec.matches(bytes); });
}

PictureHeader read_picture_header(const std::string& path) {
  const MappedFile file(path);
  return codec_for(text_of(file), path).header(text_of(file), path);
}

Picture read_picture(const std::string& path) { return decode_picture(text_of(MappedFile(path)), path); }

Picture decode_picture(std::string_view bytes, const std::string& path) {
  StoredPicture stored = codec_for(bytes, path).decode(bytes, path, ReadAs::Picture);
  const int orientation = stored.orientation;
  const auto convert = stored.samples.is_deep ? as_picture<uint16_t> : as_picture<uint8_t>;
  return upright(convert(std::move(stored)), orientation);
}

Mask read_mask(const std::string& path) {
  const MappedFile file(path);
  StoredPicture stored = codec_for(text_of(file), path).decode(text_of(file), path, ReadAs::Mask);
  Mask mask = mask_of(upright(std::move(stored.samples), stored.orientation));
  mask.is_lossy = stored.is_lossy;
  mask.palette = std::move(stored.palette);
  return mask;
}

Mask mask_of(const Picture& picture) {
  if (picture.pixel_bytes() == 1)
    return {picture.height, picture.width, {picture.pixels.begin(), picture.pixels.end()}};
  return {picture.height, picture.width, picture.is_deep ? labels_of<uint16_t>(picture) : labels_of<uint8_t>(picture)};
}

Picture in_grey(const Picture& colour) { return colour.is_deep ? luma_of<uint16_t>(colour) : luma_of<uint8_t>(colour); }

void reject_picture(const std::string& path, std::string_view cause) {
  reject("{}: the image cannot be read ({}); replace or remove it", path, cause);
}

void require_plausible_size(Size size, int64_t most_pixels, const std::string& path) {
  constexpr int64_t kLargest = int64_t{1} << 28;
  if (size.height < 1 || size.width < 1) reject_picture(path, "it has no pixels");
  const auto exceeds = [&](int64_t limit) { return size.height > limit / size.width; };
  if (exceeds(std::min(most_pixels, kLargest))) {
    reject_picture(path, fmt::format("{}x{} pixels are more than {}", size.width, size.height,
                                     exceeds(most_pixels) ? "the file can hold" : "burnish takes"));
  }
}

}  // namespace burnish::data
