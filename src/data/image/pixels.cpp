#include "data/image/pixels.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace burnish::data {
namespace {

// One channel of the canvas.
struct Plane {
  float* first;
  int64_t width, step;

  float& at(int64_t y, int64_t x) const { return first[(y * width + x) * step]; }
};

// `level` is from 0 to 255.
float normalized(double level, const Preparation& preparation, int64_t channel) {
  const double value = (level * preparation.scale - preparation.mean[channel]) / preparation.deviation[channel];
  return static_cast<float>(preparation.whole_numbers ? std::nearbyint(value) : value);
}

template <class Sample, class ValueOf>
void write_region(const Picture& part, int64_t channel, const Placement& placement, const Plane& plane,
                  const ValueOf& value_of) {
  const int64_t step = placement.mirrors ? -plane.step : plane.step;
  for (int64_t y = 0; y < part.height; ++y) {
    const Sample* samples = part.row<Sample>(y) + channel % part.channels;
    float* values = &plane.at(placement.top + y, placement.left + (placement.mirrors ? part.width - 1 : 0));
    for (int64_t x = 0; x < part.width; ++x) values[x * step] = value_of(samples[x * part.channels]);
  }
}

// The place within a region that a mirror at each of its ends shows at `position`.
int64_t reflected(int64_t position, int64_t begin, int64_t length) {
  const int64_t phase = ((position - begin) % (2 * length) + 2 * length) % (2 * length);
  return begin + (phase < length ? phase : 2 * length - 1 - phase);
}

// `value` is absent for a mirror.
void write_padding(const Placement& placement, const Plane& plane, std::optional<float> value) {
  const int64_t height = placement.vertical.kept_length, width = placement.horizontal.kept_length;
  const auto pad = [&](int64_t y, int64_t begin, int64_t end) {
    for (int64_t x = begin; x < end; ++x) {
      plane.at(y, x) =
          value ? *value : plane.at(reflected(y, placement.top, height), reflected(x, placement.left, width));
    }
  };
  for (int64_t y = 0; y < placement.canvas.height; ++y) {
    const bool meets_region = y >= placement.top && y < placement.top + height;
    pad(y, 0, placement.left);
    pad(y, placement.left + (meets_region ? width : 0), placement.canvas.width);
  }
}

}  // namespace

void write_picture(const Picture& picture, const Placement& placement, const Preparation& preparation,
                   PixelLayout layout, float* values) {
  const int64_t channels = preparation.channels;
  const auto resize = [&](const Picture& source) {
    return resized(source, placement.vertical, placement.horizontal, preparation.filter, preparation.antialias);
  };
  const Picture part = picture.channels > channels ? resize(in_grey(picture)) : resize(picture);
  const bool is_last = layout == PixelLayout::ChannelsLast;
  for (int64_t c = 0; c < channels; ++c) {
    const int64_t place = preparation.is_bgr ? channels - 1 - c : c;
    const Plane plane{values + place * (is_last ? 1 : placement.canvas.area()), placement.canvas.width,
                      is_last ? channels : 1};
    if (part.is_deep) {
      const auto value_of = [&](uint16_t sample) { return normalized(sample / 257.0, preparation, c); };
      write_region<uint16_t>(part, c, placement, plane, value_of);
    } else {
      std::array<float, 256> table{};
      for (int level = 0; level < 256; ++level) table[level] = normalized(level, preparation, c);
      write_region<uint8_t>(part, c, placement, plane, [&](uint8_t sample) { return table[sample]; });
    }
    const float padding =
        preparation.padding == Padding::Colour ? normalized(preparation.pad_colour[c], preparation, c) : 0;
    write_padding(placement, plane, preparation.padding == Padding::Mirror ? std::nullopt : std::optional(padding));
  }
}

void write_mask(const Mask& mask, const Placement& placement, int32_t padding, int32_t* labels) {
  const std::vector<int64_t> rows = nearest_sources(placement.vertical);
  std::vector<int64_t> columns = nearest_sources(placement.horizontal);
  if (placement.mirrors) std::ranges::reverse(columns);
  std::fill_n(labels, placement.canvas.area(), padding);
  for (int64_t y = 0; y < std::ssize(rows); ++y) {
    const int32_t* source = &mask.labels[rows[y] * mask.width];
    int32_t* row = labels + (placement.top + y) * placement.canvas.width + placement.left;
    for (const int64_t column : columns) *row++ = source[column];
  }
}

}  // namespace burnish::data
