#pragma once

#include <string_view>

#include "core/mapped_file.h"

namespace burnish::checkpoint {

inline std::string_view bytes_of(const Array& array) { return {array.data<char>(), array.bytes()}; }

inline std::string_view bytes_of(const MappedFile& file) {
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

/// CRC-32C, continued from that of the bytes before.
uint32_t checksum(std::string_view bytes, uint32_t before = 0);

/// Whether an array of this type takes exactly that many bytes. Safe for whatever a damaged header claims.
bool takes_bytes(const Type& type, int64_t bytes);

/// False for a negative length, and for a size that no file could hold.
bool is_plausible(const Type& type);

}  // namespace burnish::checkpoint
