#include "ops/padding.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/vectors.h"

namespace burnish::ir {
namespace {

// The element that each place of a padded axis repeats.
Axes padded_places(std::string_view mode, int64_t length, int64_t before, int64_t after) {
  if (length == 0) reject("an empty axis has no elements to pad with");
  const int64_t period = mode == "wrap" ? length : std::max<int64_t>(2 * (length - 1), 1);
  Axes places;
  for (int64_t place = -before; place < length + after; ++place) {
    const int64_t phase = (place % period + period) % period;
    places.push_back(mode == "edge"   ? std::clamp<int64_t>(place, 0, length - 1)
                     : phase < length ? phase
                                      : period - phase);
  }
  return places;
}

}  // namespace

Value pad_with(const Value& x, const Value& filling, const Axes& before, const Axes& after) {
  if (uniform_value(filling) == 0) return pad(x, before, after);
  return select(pad(full({DType::Bool, x.shape()}, 1), before, after), pad(x, before, after), filling);
}

Value pad_by_repeating(const Value& x, std::string_view mode, const Axes& before, const Axes& after) {
  const auto crops = [](Axes amounts) {
    for (int64_t& amount : amounts) amount = std::min<int64_t>(amount, 0);
    return amounts;
  };
  Value result = pad(x, crops(before), crops(after));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] <= 0 && after[axis] <= 0) continue;
    const int64_t first = std::max<int64_t>(before[axis], 0);
    result = take(result, axis, padded_places(mode, result.dim(axis), first, std::max<int64_t>(after[axis], 0)));
  }
  return result;
}

}  // namespace burnish::ir
