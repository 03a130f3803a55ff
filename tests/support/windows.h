#pragma once

#include "graph/builder.h"
#include "support/arrays.h"

namespace burnish::testing {

/// Gives a window one more axis, of a random size, stride, dilation and padding.
inline void add_random_axis(ir::Window& window, Random& random, int64_t most_padding) {
  window.size.push_back(random.between(1, 3));
  window.strides.push_back(random.between(1, 3));
  window.dilations.push_back(random.between(1, 2));
  window.pad_before.push_back(random.between(0, most_padding));
  window.pad_after.push_back(random.between(0, most_padding));
}

}  // namespace burnish::testing
