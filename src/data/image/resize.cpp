#include "data/image/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace burnish::data {
namespace {

// Weights are fixed-point numbers. This leaves 8 bits of 32 for the pixel, and 2 for the sign and for overshoot.
constexpr int kFractionBits = 22;
constexpr int32_t kOne = 1 << kFractionBits;

template <class Sample>
using Sum = std::conditional_t<sizeof(Sample) == 1, int32_t, int64_t>;

template <class Sample>
Sample to_sample(Sum<Sample> sum) {
  return std::clamp<Sum<Sample>>((sum + kOne / 2) >> kFractionBits, 0, std::numeric_limits<Sample>::max());
}

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double radius_of(Filter filter) {
  return filter == Filter::Lanczos ? 3 : filter == Filter::Bicubic ? 2 : filter == Filter::Box ? 0.5 : 1;
}

double weight_at(Filter filter, bool antialias, double offset) {
  if (filter == Filter::Box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double distance = std::abs(offset);
  if (distance >= radius_of(filter)) return 0;
  if (filter == Filter::Lanczos) return sinc(distance) * sinc(distance / 3);
  if (filter == Filter::Hamming) return sinc(distance) * (0.54F + 0.46F * std::cos(distance * std::numbers::pi));
  if (filter == Filter::Bilinear) return 1 - distance;
  const double a = antialias ? -0.5 : -0.75;  // of Keys' cubic
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

double step_of(const Scaling& axis) {
  return static_cast<double>(axis.source_length) / static_cast<double>(axis.scaled_length);
}

// The source pixels that make one of the result.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights;
};

// Past an edge, an antialiased filter has no pixels, and the other kind repeats the last.
Taps taps_at(int64_t position, const Scaling& axis, Filter filter, bool antialias) {
  const double centre = (static_cast<double>(position) + 0.5) * step_of(axis);
  const double stretch = antialias ? std::max(step_of(axis), 1.0) : 1;
  const double reach = radius_of(filter) * stretch, shrink = 1 / stretch;
  const auto from = static_cast<int64_t>(std::floor(centre - reach + 0.5));
  const auto to = static_cast<int64_t>(std::floor(centre + reach + 0.5));
  const int64_t first = std::max<int64_t>(from, 0), end = std::min(to, axis.source_length);
  std::vector<double> exact(end - first);
  for (int64_t i = antialias ? first : from; i < (antialias ? end : to); ++i) {
    exact[std::clamp(i, first, end - 1) - first] +=
        weight_at(filter, antialias, (static_cast<double>(i) - centre + 0.5) * shrink);
  }
  const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
  Taps taps{axis.source_begin + first, std::vector<int32_t>(exact.size())};
  for (size_t i = 0; i < exact.size() && total != 0; ++i) {
    taps.weights[i] = static_cast<int32_t>(std::lround(exact[i] / total * kOne));
  }
  return taps;
}

std::vector<Taps> taps_along(const Scaling& axis, Filter filter, bool antialias) {
  std::vector<Taps> all;
  if (filter == Filter::Nearest || axis.source_length == axis.scaled_length) {
    for (const int64_t source : nearest_sources(axis)) all.push_back({source, {kOne}});
  } else {
    for (int64_t i = 0; i < axis.kept_length; ++i) all.push_back(taps_at(axis.kept_begin + i, axis, filter, antialias));
  }
  return all;
}

template <class Sample, int kChannels>
void scale_row(const Sample* source, const std::vector<Taps>& columns, Sample* result) {
  for (const Taps& taps : columns) {
    std::array<Sum<Sample>, kChannels> sums{};
    const Sample* pixel = source + taps.first * kChannels;
    for (const Sum<Sample> weight : taps.weights) {
      for (Sum<Sample>& sum : sums) sum += weight * *pixel++;
    }
    for (const Sum<Sample> sum : sums) *result++ = to_sample<Sample>(sum);
  }
}

template <class Sample>
Picture filtered(const Picture& picture, const std::vector<Taps>& rows, const std::vector<Taps>& columns) {
  const int64_t top = rows.front().first;
  Picture narrowed(rows.back().first + std::ssize(rows.back().weights) - top, std::ssize(columns), picture.channels,
                   picture.is_deep);
  const auto scale = picture.channels == 1 ? scale_row<Sample, 1> : scale_row<Sample, 3>;
  for (int64_t y = 0; y < narrowed.height; ++y) scale(picture.row<Sample>(top + y), columns, narrowed.row<Sample>(y));

  Picture result(std::ssize(rows), narrowed.width, narrowed.channels, picture.is_deep);
  std::vector<Sum<Sample>> sums(result.width * result.channels);
  for (int64_t y = 0; y < result.height; ++y) {
    std::ranges::fill(sums, 0);
    const Sample* source = narrowed.row<Sample>(rows[y].first - top);
    for (const Sum<Sample> weight : rows[y].weights) {
      for (Sum<Sample>& sum : sums) sum += weight * *source++;
    }
    std::ranges::transform(sums, result.row<Sample>(y), to_sample<Sample>);
  }
  return result;
}

}  // namespace

Picture resized(const Picture& picture, const Scaling& vertical, const Scaling& horizontal, Filter filter,
                bool antialias) {
  if (vertical.source_length == vertical.scaled_length && horizontal.source_length == horizontal.scaled_length) {
    Picture part(vertical.kept_length, horizontal.kept_length, picture.channels, picture.is_deep);
    const int64_t top = vertical.source_begin + vertical.kept_begin, bytes = picture.pixel_bytes();
    for (int64_t y = 0; y < part.height; ++y)
      std::copy_n(picture.row(top + y) + (horizontal.source_begin + horizontal.kept_begin) * bytes, part.width * bytes,
                  part.row(y));
    return part;
  }
  const std::vector<Taps> rows = taps_along(vertical, filter, antialias);
  const std::vector<Taps> columns = taps_along(horizontal, filter, antialias);
  return picture.is_deep ? filtered<uint16_t>(picture, rows, columns) : filtered<uint8_t>(picture, rows, columns);
}

Picture shrunk(const Picture& picture, int64_t longest_side) {
  const int64_t longer = std::max({picture.height, picture.width, longest_side});
  const auto along = [&](int64_t length) {
    const int64_t scaled = std::max<int64_t>((length * longest_side + longer / 2) / longer, 1);
    return Scaling{0, length, scaled, 0, scaled};
  };
  Picture small = resized(picture, along(picture.height), along(picture.width), Filter::Bilinear, true);
  if (!small.is_deep) return small;
  Picture bytes(small.height, small.width, small.channels);
  for (size_t i = 0; i < bytes.pixels.size(); ++i) bytes.pixels[i] = (small.row<uint16_t>(0)[i] + 128) / 257;
  return bytes;
}

// Pillow adds the steps up one by one, and their rounding decides which of two equally near pixels it takes.
std::vector<int64_t> nearest_sources(const Scaling& axis) {
  const double step = step_of(axis);
  const int64_t skipped = std::max<int64_t>(axis.kept_begin - (1 << 16), 0);  // only for a sliver of a picture
  double position = (static_cast<double>(skipped) + 0.5) * step;
  std::vector<int64_t> sources;
  for (int64_t i = skipped; i < axis.kept_begin + axis.kept_length; ++i) {
    const int64_t nearest = std::min(static_cast<int64_t>(position), axis.source_length - 1);
    if (i >= axis.kept_begin) sources.push_back(axis.source_begin + nearest);
    position += step;
  }
  return sources;
}

}  // namespace burnish::data
