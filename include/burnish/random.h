#pragma once

#include "burnish/tensor.h"

// Randomness has no hidden state. A key is an integer tensor of one element, and the same key gives the same numbers,
// so give each draw its own. Pass keys to a compiled function as arguments.
namespace burnish {

/// float32, between 0 and 1 and never either.
BURNISH_API Tensor random_uniform(const Shape& shape, const Tensor& key);

/// float32, with mean 0 and variance 1.
BURNISH_API Tensor random_normal(const Shape& shape, const Tensor& key);

/// Zeroes each element with probability `rate`, and divides the others by 1 - rate.
BURNISH_API Tensor dropout(const Tensor& x, double rate, const Tensor& key);

}  // namespace burnish
