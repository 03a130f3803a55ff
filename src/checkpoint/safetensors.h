#pragma once

#include <map>
#include <string>

#include "core/array.h"

namespace burnish::checkpoint {

using NamedArrays = std::map<std::string, Array>;

/// The contents of one safetensors file.
struct Safetensors {
  NamedArrays arrays;
  std::map<std::string, std::string> metadata;
};

/// The metadata key for the CRC-32C of the whole file, as eight hexadecimal digits that count as zeros themselves.
inline constexpr const char* kChecksumKey = "burnish.crc32c";

/// The arrays stay in the mapped file, so they are read-only. Verifies the checksum if the metadata has one.
Safetensors read_safetensors(const std::string& path);

/// Writes atomically, and syncs. If the metadata has kChecksumKey, its value is filled in. A dtype narrower than a
/// byte, or otherwise unknown to the format, is widened; complex128 is rejected.
void write_safetensors(const std::string& path, const Safetensors& contents);

}  // namespace burnish::checkpoint
