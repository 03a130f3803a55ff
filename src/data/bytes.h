#pragma once

#include <string>
#include <string_view>

#include "core/array.h"

// The readers pass a file's contents about as a uint8 array, whose `rows` are byte ranges that keep it alive.
namespace burnish::data {

/// A whole file: mapped, or inflated into memory if it is gzipped.
Array read_bytes(const std::string& path);

inline std::string_view text_of(const Array& bytes) { return {bytes.data<char>(), bytes.bytes()}; }

/// The storage of an array of `type` that fills `bytes` from `offset` on. Rejects too few bytes, and too many.
std::shared_ptr<void> elements_at(const Array& bytes, int64_t offset, const Type& type, const std::string& place);

/// A little-endian copy of big-endian elements.
Array with_bytes_swapped(const Array& array);

}  // namespace burnish::data
