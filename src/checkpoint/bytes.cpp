#include "checkpoint/bytes.h"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <utility>

namespace burnish::checkpoint {

uint32_t checksum(std::string_view bytes, uint32_t before) {
  return crc32c::Extend(before, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

bool is_plausible(const Type& type) {
  // In floating point, because a damaged header can claim more than 64 bits can count.
  auto without_empty_axes = static_cast<double>(size_of(type.dtype));
  for (const int64_t length : type.shape) {
    if (length < 0) return false;
    without_empty_axes *= static_cast<double>(std::max<int64_t>(length, 1));
  }
  return without_empty_axes < 0x1p46;
}

bool takes_bytes(const Type& type, int64_t bytes) { return is_plausible(type) && std::cmp_equal(type.bytes(), bytes); }

}  // namespace burnish::checkpoint
