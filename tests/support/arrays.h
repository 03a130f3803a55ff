#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "core/array.h"

namespace burnish::testing {

/// Seeded random arrays and choices.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  bool chance() { return between(0, 1) == 1; }
  double real(double low, double high) { return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53; }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

  Array array(const Type& type, double low = -1, double high = 1) {
    const Array result = Array::uninitialized(type);
    for (int64_t i = 0; i < result.size(); ++i) result.set(i, Complex{real(low, high), real(low, high)});
    return result;
  }
  Array floats(const Shape& shape) { return array({DType::Float32, shape}); }

 private:
  std::mt19937_64 engine_;
};

/// Every element is within `tolerance` times the largest finite expected one. Infinities and NaN must match.
inline ::testing::AssertionResult is_close(const Array& actual, const Array& expected, double tolerance) {
  if (actual.type() != expected.type()) {
    return ::testing::AssertionFailure() << to_string(actual.type()) << " is not " << to_string(expected.type());
  }
  double scale = 0;
  for (const Complex& value : expected.to_vector<Complex>()) {
    if (std::isfinite(std::abs(value))) scale = std::max(scale, std::abs(value));
  }
  for (int64_t i = 0; i < actual.size(); ++i) {
    const auto got = actual.get<Complex>(i);
    const auto wanted = expected.get<Complex>(i);
    if (got == wanted || (std::isnan(got.real()) && std::isnan(wanted.real()))) continue;
    if (!(std::abs(got - wanted) <= tolerance * scale)) {
      return ::testing::AssertionFailure() << "element " << i << " of " << to_string(actual.type()) << " is " << got
                                           << ", not " << wanted << ", at a scale of " << scale;
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace burnish::testing
