#pragma once

#include "graph/linear.h"

namespace burnish::ir {

/// Zeros in place of each absent derivative, in the type of the value that it goes with.
inline Values or_zeros(Values derivatives, const Values& values) {
  for (size_t i = 0; i < values.size(); ++i) derivatives[i] = or_zeros(derivatives[i], values[i].type());
  return derivatives;
}

}  // namespace burnish::ir
