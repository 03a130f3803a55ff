#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace burnish::checkpoint {

/// The keys and values of a TensorFlow checkpoint's index, which is a LevelDB table. Verifies every block.
std::map<std::string, std::string> read_table(const std::string& path);

/// A CRC-32C as LevelDB and TensorFlow store it.
uint32_t masked(uint32_t crc);

/// Removes a protobuf varint from the front of `bytes`. False if there is no whole one in its shortest form.
bool take_varint(std::string_view& bytes, uint64_t& value);

}  // namespace burnish::checkpoint
