#pragma once

#include <burnish/burnish.h>
#include <gmock/gmock.h>

#include <cmath>

namespace burnish {

/// Succeeds if the tensor has this shape, and every element is within a few float32 roundings of the one expected.
/// A single expected value stands for all of them.
inline ::testing::AssertionResult holds(const Tensor& tensor, const Shape& shape, const std::vector<double>& expected) {
  if (tensor.shape() != shape || (expected.size() != 1 && std::ssize(expected) != tensor.size())) {
    return ::testing::AssertionFailure() << "the shape is wrong: " << to_string(tensor);
  }
  const std::vector<double> actual = tensor.to_vector<double>();
  for (size_t i = 0; i < actual.size(); ++i) {
    const double wanted = expected[expected.size() == 1 ? 0 : i];
    if (!(std::abs(actual[i] - wanted) <= 1e-6 * std::abs(wanted))) {
      return ::testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << wanted;
    }
  }
  return ::testing::AssertionSuccess();
}

inline auto is_rejected_with(const std::string& phrase) {
  return ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(phrase));
}

}  // namespace burnish
