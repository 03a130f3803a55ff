#include "tasks/segment/painting.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "data/image/resize.h"

namespace burnish::tasks {
namespace {

using MaskColour = std::array<uint8_t, 3>;

MaskColour colour_of_value(int32_t value) {
  const auto byte = [&](int shift) { return static_cast<uint8_t>(value >> shift); };
  return value < data::Mask::kColour ? MaskColour{byte(0), byte(0), byte(0)} : MaskColour{byte(16), byte(8), byte(0)};
}

// Steps of the golden ratio round the hues keep any few classes far apart.
MaskColour colour_of_class(int64_t position, const MaskCoding& coding) {
  constexpr double kGoldenStep = 0.381966;
  if (coding.values[position] >= data::Mask::kColour) return colour_of_value(coding.values[position]);
  if (position == 0) return {0, 0, 0};
  MaskColour colour{};
  for (int channel = 0; channel < 3; ++channel) {
    const double hue = std::fmod(static_cast<double>(position - 1) * kGoldenStep + (3 - channel) / 3.0, 1.0);
    colour[channel] = static_cast<uint8_t>(255 * std::clamp(std::abs(6 * hue - 3) - 1, 0.0, 1.0));
  }
  return colour;
}

}  // namespace

// Numbers that count get a palette, since as greys they would all look black.
Drawing stored_mask(const data::Mask& mask, const MaskCoding& coding) {
  constexpr int32_t kLightestIndex = 63;
  const int32_t greatest = std::ranges::max(coding.values);
  const bool is_colour = greatest >= data::Mask::kColour;
  Drawing drawing{data::Picture(mask.height, mask.width, is_colour ? 3 : 1, !is_colour && greatest > kWhiteValue)};
  for (size_t i = 0; i < mask.labels.size(); ++i) {
    const int32_t value = coding.values[mask.labels[i]];
    if (is_colour) {
      std::ranges::copy(colour_of_value(value), &drawing.picture.pixels[3 * i]);
    } else if (drawing.picture.is_deep) {
      drawing.picture.row<uint16_t>(0)[i] = value;
    } else {
      drawing.picture.pixels[i] = value;
    }
  }
  if (greatest > kWhiteValue || greatest > std::max<int64_t>(kLightestIndex, coding.classes())) return drawing;
  drawing.palette.resize(3 * (kWhiteValue + 1));
  for (int64_t i = 0; i < coding.classes(); ++i)
    std::ranges::copy(colour_of_class(i, coding), &drawing.palette[3 * coding.values[i]]);
  return drawing;
}

data::Picture overlaid(const data::Picture& picture, const data::Mask& mask, const MaskCoding& coding) {
  const data::Picture bytes = data::shrunk(picture, std::max(picture.height, picture.width));
  std::vector<MaskColour> colours;
  colours.reserve(coding.classes());
  for (int64_t i = 0; i < coding.classes(); ++i) colours.push_back(colour_of_class(i, coding));
  const Axes rows = data::nearest_sources({0, mask.height, picture.height, 0, picture.height});
  const Axes columns = data::nearest_sources({0, mask.width, picture.width, 0, picture.width});
  data::Picture result(picture.height, picture.width, 3);
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      const int32_t label = mask.labels[rows[y] * mask.width + columns[x]];
      const MaskColour tint = label < 0 ? colour_of_value(kWhiteValue) : colours[label];
      for (int64_t channel = 0; channel < 3; ++channel) {
        const uint8_t level = bytes.row(y)[x * bytes.channels + channel % bytes.channels];
        result.row(y)[3 * x + channel] = tint == MaskColour{} ? level : (level + tint[channel]) / 2;
      }
    }
  }
  return result;
}

}  // namespace burnish::tasks
