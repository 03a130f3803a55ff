#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.h"

// The values in a TensorFlow checkpoint's index. The parsers give nothing for bytes that are not such a message.
namespace burnish::checkpoint {

struct BundleHeader {
  int64_t shards = 0;
  bool is_big_endian = false;
  int64_t oldest_reader = 0;
};

/// A range of one axis.
struct Extent {
  static constexpr int64_t kWhole = -1;

  int64_t start = 0, length = kWhole;
};
using Slice = std::vector<Extent>;

struct BundleEntry {
  std::optional<DType> dtype;  // absent for what holds no numbers
  bool is_string = false;
  Shape shape;
  int64_t shard = 0, offset = 0, size = 0;
  uint32_t checksum = 0;

  /// If there are any, each has an entry of its own, and this one gives only the dtype and the shape.
  std::vector<Slice> slices;
};

std::optional<BundleHeader> parse_bundle_header(std::string_view bytes);
std::optional<BundleEntry> parse_bundle_entry(std::string_view bytes);

/// The key of the entry for one slice of a tensor.
std::string slice_key(std::string_view name, const Slice& slice);

}  // namespace burnish::checkpoint
