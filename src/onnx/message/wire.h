#pragma once

#include <span>
#include <string>

namespace burnish::importer {

/// Where a tensor's raw data lies in the serialised model.
struct ByteRange {
  size_t offset, size;
};

/// A serialised ModelProto in which each `raw_data` of the main graph and its subgraphs (initializers and `t`
/// attributes) holds a ByteRange instead. Protobuf then parses kilobytes, and each weight is copied just once.
/// Rejects bytes that are not a whole protobuf message, or that hold too much or nest too deep.
std::string without_raw_data(std::span<const std::byte> model);

}  // namespace burnish::importer
