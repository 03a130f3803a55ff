#include "checkpoint/checksum.h"

#include <crc32c/crc32c.h>

namespace burnish::checkpoint {

uint32_t checksum(std::string_view bytes, uint32_t before) {
  return crc32c::Extend(before, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

}  // namespace burnish::checkpoint
