#include "onnx/fixed_tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

// Each test stops at the first numbers that do not fit, so a learnt tensor costs next to nothing.
namespace burnish::importer {
namespace {

// The runs of elements along one axis.
struct Lines {
  Lines(const Array& tensor, int64_t axis)
      : tensor(tensor),
        length(tensor.shape()[axis]),
        stride(element_count(tensor.shape(), axis + 1, tensor.rank())),
        count(tensor.size() / length) {}

  double at(int64_t line, int64_t place) const {
    return tensor.get<double>((line / stride * length + place) * stride + line % stride);
  }

  const Array& tensor;
  int64_t length, stride, count;
};

// Whisper's checkpoints are float16, and are exported as float32.
bool holds_halves(const Array& tensor) {
  constexpr int64_t kSamples = 64;
  const Array sampled = Array::uninitialized({DType::Float16, {}});
  for (int64_t i = 0; i < tensor.size(); i += tensor.size() / kSamples | 1) {
    sampled.set(0, tensor.get<double>(i));
    if (sampled.get<double>(0) != tensor.get<double>(i)) return false;
  }
  return true;
}

// As a share of the largest element. Tables are often computed in float32, from angles that are already rounded.
double rounding_of(const Array& tensor) {
  return tensor.dtype() == DType::BFloat16 ? 2e-2 : holds_halves(tensor) ? 3e-3 : 3e-4;
}

double largest_sampled(const Array& tensor) {
  constexpr int64_t kSamples = 512;
  double largest = 0;
  for (int64_t i = 0; i < tensor.size(); i += tensor.size() / kSamples | 1) {
    largest = std::max(largest, std::abs(tensor.get<double>(i)));
  }
  return largest;
}

// A sinusoid of any amplitude and phase has x[k - 1] + x[k + 1] = 2 cos(frequency) x[k]. A few elements of each line
// are enough, and keep clear of the seam where sines follow cosines. Lines of one frequency could be ramps or
// constants.
bool are_sinusoids(const Lines& lines, int64_t first, double rounding, double scale) {
  const int64_t count = std::min<int64_t>(lines.length - first, 6);
  if (count < 4 || lines.count * (count - 3) < 12) return false;
  double least = 2;
  double most = -2;
  int64_t clear = 0;
  for (int64_t line = 0; line < lines.count; ++line) {
    std::array<double, 6> x{};
    for (int64_t k = 0; k < count; ++k) x[k] = lines.at(line, first + k);
    double products = 0;
    double squares = 0;
    for (int64_t k = 1; k + 1 < count; ++k) {
      products += x[k] * (x[k - 1] + x[k + 1]);
      squares += x[k] * x[k];
    }
    const double factor = squares > 0 ? std::clamp(products / squares, -2.0, 2.0) : 0;
    for (int64_t k = 1; k + 1 < count; ++k) {
      if (!(std::abs(x[k - 1] + x[k + 1] - factor * x[k]) <= rounding * scale)) return false;
    }
    if (std::sqrt(squares) < scale / 8) continue;
    ++clear;
    least = std::min(least, factor);
    most = std::max(most, factor);
  }
  return 4 * clear >= lines.count && most - least > 0.1;
}

// Each is one bump that rises and falls, later than the bump before it.
bool are_band_filters(const Lines& lines) {
  int64_t last_peak = -1;
  int64_t last_end = 0;
  int64_t overlaps = 0;
  for (int64_t line = 0; line < lines.count; ++line) {
    int64_t place = 0;
    while (place < lines.length && lines.at(line, place) == 0) ++place;
    if (place == lines.length) continue;  // a band that is narrower than a bin
    const int64_t begin = place;
    if (!(lines.at(line, begin) > 0)) return false;
    while (place + 1 < lines.length && lines.at(line, place + 1) > lines.at(line, place)) ++place;
    if (place < last_peak) return false;
    last_peak = place;
    for (++place; place < lines.length && lines.at(line, place) > 0; ++place) {
      if (lines.at(line, place) > lines.at(line, place - 1)) return false;
    }
    const bool is_bump = begin < last_peak && last_peak + 1 < place && 2 * (place - begin) < lines.length;
    overlaps += is_bump && begin < last_end ? 1 : 0;
    for (last_end = place; place < lines.length; ++place) {
      if (lines.at(line, place) != 0) return false;
    }
  }
  return overlaps >= 4 && lines.length > lines.count;
}

// Hann's or Hamming's, periodic or symmetric.
bool is_raised_cosine(const Lines& line, double rounding) {
  const auto fits = [&](double level, int64_t period) {
    for (int64_t k = 0; k < line.length; ++k) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(period);
      if (!(std::abs(level - (1 - level) * std::cos(angle) - line.at(0, k)) <= rounding)) return false;
    }
    return true;
  };
  return line.length >= 8 && std::ranges::any_of(std::array{0.5, 0.54, 25.0 / 46}, [&](double level) {
           return fits(level, line.length) || fits(level, line.length - 1);
         });
}

// A geometric series that falls from at most one. Models for long texts slow its later frequencies further.
bool are_rotary_frequencies(const Lines& line, double rounding) {
  const double ratio = line.at(0, 1) / line.at(0, 0);
  for (int64_t k = 1; k < line.length; ++k) {
    const double step = line.at(0, k) / line.at(0, k - 1);
    if (!(step > 0 && step < 1) || (k < 4 && std::abs(step - ratio) > rounding * ratio)) return false;
  }
  return line.at(0, 0) > 0 && line.at(0, 0) <= 1 && ratio < 0.99;
}

}  // namespace

std::string_view formula_behind(const Array& tensor) {
  if (tensor.size() < 8) return {};
  const auto long_axes = std::ranges::count_if(tensor.shape(), [](int64_t length) { return length > 1; });
  const double rounding = rounding_of(tensor);
  const double scale = largest_sampled(tensor);
  for (int64_t axis = 0; axis < tensor.rank() && scale > 0; ++axis) {
    const Lines lines(tensor, axis);
    if (lines.length == 1) continue;
    if (long_axes == 1 && is_raised_cosine(lines, rounding)) return "a window";
    if (long_axes == 1 && are_rotary_frequencies(lines, rounding)) return "rotary frequencies";
    if (long_axes == 2 && are_band_filters(lines)) return "a mel filter bank";
    // The first rows may be cleared, for padding or a class token.
    if (are_sinusoids(lines, 0, rounding, scale) || are_sinusoids(lines, 2, rounding, scale))
      return "sines and cosines";
  }
  return {};
}

}  // namespace burnish::importer
