#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace burnish::importer {

/// Where a tensor's raw data lies in the serialised model.
struct ByteRange {
  size_t offset, size;
};

/// A serialised ModelProto in which each `raw_data` of the main graph and its subgraphs (initializers and `t`
/// attributes) holds a ByteRange instead. Protobuf then parses kilobytes, and each weight is copied just once.
/// Rejects bytes that are not a whole protobuf message, or that hold too much or nest too deep.
std::string without_raw_data(std::span<const std::byte> model);

/// Bytes of a serialised model: its own, or some that lie elsewhere.
using WirePiece = std::variant<std::string, std::string_view>;

/// A serialised ModelProto in pieces, with other `raw_data` in the main graph's initializers at these positions.
/// Protobuf then need not hold a copy of them.
std::vector<WirePiece> with_raw_data(std::string_view model, const std::map<size_t, std::string_view>& data);

}  // namespace burnish::importer
