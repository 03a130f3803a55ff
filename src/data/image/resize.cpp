#include "data/image/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace burnish::data {
namespace {

// Weights are fixed-point numbers. This leaves 8 bits for the pixel, and 2 for the sign and for overshoot.
constexpr int kFractionBits = 22;
constexpr int32_t kOne = 1 << kFractionBits;

uint8_t to_pixel(int32_t sum) { return std::clamp((sum + kOne / 2) >> kFractionBits, 0, 255); }

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double radius_of(Filter filter) { return filter == Filter::Lanczos ? 3 : filter == Filter::Bicubic ? 2 : 1; }

double weight_at(Filter filter, double distance) {
  if (distance >= radius_of(filter)) return 0;
  if (filter == Filter::Lanczos) return sinc(distance) * sinc(distance / 3);
  if (filter == Filter::Bilinear) return 1 - distance;
  // Keys' cubic, with a = -1/2.
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return -0.5 * (((distance - 5) * distance + 8) * distance - 4);
}

// The source pixels that make one of the result.
struct Taps {
  int64_t first;
  std::vector<int32_t> weights;
};

Taps taps_at(int64_t position, const Scaling& axis, Filter filter) {
  const double step = static_cast<double>(axis.source_length) / static_cast<double>(axis.scaled_length);
  const double centre = (static_cast<double>(position) + 0.5) * step;
  if (filter == Filter::Nearest) return {axis.source_begin + static_cast<int64_t>(centre), {kOne}};
  const double stretch = std::max(step, 1.0);
  const double reach = radius_of(filter) * stretch;
  const int64_t first = std::max<int64_t>(static_cast<int64_t>(std::floor(centre - reach + 0.5)), 0);
  const int64_t end = std::min(static_cast<int64_t>(std::floor(centre + reach + 0.5)), axis.source_length);
  std::vector<double> exact(end - first);
  for (int64_t i = first; i < end; ++i) {
    exact[i - first] = weight_at(filter, std::abs(static_cast<double>(i) + 0.5 - centre) / stretch);
  }
  const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
  Taps taps{axis.source_begin + first, std::vector<int32_t>(exact.size())};
  for (size_t i = 0; i < exact.size(); ++i)
    taps.weights[i] = static_cast<int32_t>(std::lround(exact[i] / total * kOne));
  return taps;
}

std::vector<Taps> taps_along(const Scaling& axis, Filter filter) {
  std::vector<Taps> all(axis.kept_length);
  for (int64_t i = 0; i < axis.kept_length; ++i) all[i] = taps_at(axis.kept_begin + i, axis, filter);
  return all;
}

template <int kChannels>
void scale_row(const uint8_t* source, const std::vector<Taps>& columns, uint8_t* result) {
  for (const Taps& taps : columns) {
    std::array<int32_t, kChannels> sums{};
    const uint8_t* pixel = source + taps.first * kChannels;
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) sum += weight * *pixel++;
    }
    for (const int32_t sum : sums) *result++ = to_pixel(sum);
  }
}

}  // namespace

Picture resized(const Picture& picture, const Scaling& vertical, const Scaling& horizontal, Filter filter) {
  const std::vector<Taps> rows = taps_along(vertical, filter);
  const std::vector<Taps> columns = taps_along(horizontal, filter);
  const int64_t top = rows.front().first;
  Picture narrowed(rows.back().first + std::ssize(rows.back().weights) - top, horizontal.kept_length, picture.channels);
  for (int64_t y = 0; y < narrowed.height; ++y) {
    (picture.channels == 1 ? scale_row<1> : scale_row<3>)(picture.row(top + y), columns, narrowed.row(y));
  }

  Picture result(vertical.kept_length, narrowed.width, narrowed.channels);
  std::vector<int32_t> sums(result.width * result.channels);
  for (int64_t y = 0; y < result.height; ++y) {
    std::ranges::fill(sums, 0);
    const uint8_t* source = narrowed.row(rows[y].first - top);
    for (const int32_t weight : rows[y].weights) {
      for (int32_t& sum : sums) sum += weight * *source++;
    }
    std::ranges::transform(sums, result.row(y), to_pixel);
  }
  return result;
}

}  // namespace burnish::data
