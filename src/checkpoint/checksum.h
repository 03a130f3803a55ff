#pragma once

#include <cstdint>
#include <string_view>

namespace burnish::checkpoint {

/// CRC-32C, continued from that of the bytes before.
uint32_t checksum(std::string_view bytes, uint32_t before = 0);

}  // namespace burnish::checkpoint
