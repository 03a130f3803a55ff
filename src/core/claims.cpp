#include "core/claims.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"

namespace burnish {

void require_few_axes(int64_t rank) {
  if (rank > kMostAxes) reject("it has {} axes, where a tensor may have {}; join some of them", rank, kMostAxes);
}

bool is_plausible(const Type& type) {
  // In floating point, because a damaged header can claim more than 64 bits can count.
  auto without_empty_axes = static_cast<double>(size_of(type.dtype));
  for (const int64_t length : type.shape) {
    if (length < 0) return false;
    without_empty_axes *= static_cast<double>(std::max<int64_t>(length, 1));
  }
  return type.rank() <= kMostAxes && without_empty_axes < 0x1p46;
}

bool takes_bytes(const Type& type, int64_t bytes) { return is_plausible(type) && std::cmp_equal(type.bytes(), bytes); }

}  // namespace burnish
