#include "ops/norms.h"

#include <algorithm>

#include "graph/builder.h"
#include "ops/channels_first.h"

namespace burnish::ir {

Value magnitude_power(const Value& x, double p) {
  if (p == 2) return x * x;
  return p == 1 ? abs(x) : pow(abs(x), p);
}

Value norm_root(const Value& total, double p) {
  if (p == 1) return total;
  return select(equal(total, 0), 0, p == 2 ? sqrt(total) : pow(total, 1 / p));
}

Value local_response_norm(const Value& input, int64_t size, double alpha, double beta, double bias) {
  if (input.size() == 0) return input;
  const Value x = to_channels_last(input);
  const int64_t channels = x.dim(-1);
  Axes before(x.rank()), after(x.rank());
  before.back() = std::min((size - 1) / 2, channels);
  after.back() = std::min(size / 2, channels);
  const Value squares = pad(x * x, before, after);
  Value total;
  for (int64_t tap = 0; tap <= before.back() + after.back(); ++tap) {
    total = accumulate(total, slice(squares, -1, tap, channels));
  }
  return to_channels_first(x * pow(bias + alpha / static_cast<double>(size) * total, -beta));
}

}  // namespace burnish::ir
