#include "ops/channels_first.h"

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::ir {

Value to_channels_last(const Value& x) { return move_axis(x, 1, -1); }
Value to_channels_first(const Value& x) { return move_axis(x, -1, 1); }
Value filters_to_channels_last(const Value& w) { return move_axis(move_axis(w, 1, -1), 0, -1); }

Value convolution_channels_first(const Value& x, const Value& w, const Value& bias, const Window& window,
                                 int64_t groups) {
  if (x.rank() < 3 || w.rank() != x.rank()) {
    reject("cannot convolve {} with the filters {}", to_string(x.shape()), to_string(w.shape()));
  }
  if (bias && bias.shape() != Shape{w.dim(0)}) {
    reject("the bias {} does not match {} output channels", to_string(bias.shape()), w.dim(0));
  }
  const Value y = convolution(to_channels_last(x), filters_to_channels_last(w), window, groups);
  return to_channels_first(bias ? y + bias : y);
}

}  // namespace burnish::ir
