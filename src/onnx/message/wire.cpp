#include "onnx/message/wire.h"

#include <cstdint>

#include "core/errors.h"
#include "onnx/limits.h"

namespace burnish::importer {
namespace {

enum class Part : uint8_t { Model, Function, Graph, Node, Attribute, Tensor, SparseTensor, RawData, Other };
enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// The field numbers are those of onnx.proto.
Part child_of(Part parent, uint64_t field) {
  using enum Part;
  if ((parent == Model && field == 7) || (parent == Attribute && field == 6)) return Graph;
  if (parent == Model && field == 25) return Function;
  if ((parent == Graph && field == 1) || (parent == Function && field == 7)) return Node;
  if (parent == Node && field == 5) return Attribute;
  if ((parent == Graph || parent == Attribute) && field == 5) return Tensor;
  if (parent == Graph && field == 15) return SparseTensor;
  if (parent == SparseTensor && field == 1) return Tensor;
  return parent == Tensor && field == 9 ? RawData : Other;
}

[[noreturn]] void reject_at(size_t position) {
  reject("this is not an ONNX model, or it is cut short (it stops making sense at byte {}); export or copy it again",
         position);
}

void append_varint(std::string& text, uint64_t value) {
  for (; value >= 0x80; value >>= 7) text += static_cast<char>(value | 0x80);
  text += static_cast<char>(value);
}

uint64_t take_varint(const char* bytes, size_t& position, size_t end) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && position < end; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[position++]);
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  reject_at(position);
}

// Moves to a field's contents, and gives their size.
size_t take_size(uint64_t tag, const char* bytes, size_t& position, size_t end) {
  switch (tag & 7) {
    case kVarint:
      take_varint(bytes, position, end);
      return 0;
    case kFixed64:
      return 8;
    case kDelimited:
      return take_varint(bytes, position, end);
    case kFixed32:
      return 4;
    default:
      reject_at(position);
  }
}

class Stripper {
 public:
  explicit Stripper(const char* bytes) : bytes_(bytes) {}

  std::string strip(Part part, ByteRange range, int depth) {
    constexpr int kDeepest = 3 * kDeepestGraphs + 4;  // a graph, a node and an attribute to each level
    if (part == Part::RawData) return {reinterpret_cast<const char*>(&range), sizeof range};
    if (depth > kDeepest) reject("its graphs nest more than {} deep; flatten them", kDeepestGraphs);
    std::string result;
    const size_t end = range.offset + range.size;
    for (size_t position = range.offset; position < end;) {
      const size_t start = position;
      const uint64_t tag = take_varint(bytes_, position, end);
      const size_t size = take_size(tag, bytes_, position, end);
      if (tag >> 3 == 0 || tag > UINT32_MAX || size > end - position) reject_at(start);
      const Part child = (tag & 7) == kDelimited ? counted(child_of(part, tag >> 3)) : Part::Other;
      const std::string stripped = child == Part::Other ? "" : strip(child, {position, size}, depth + 1);
      if (child == Part::Other || child == Part::Function) {
        result.append(bytes_ + start, position + size - start);
      } else {
        append_varint(result, tag);
        append_varint(result, stripped.size());
        result += stripped;
      }
      position += size;
    }
    return result;
  }

 private:
  // Two bytes of a file can be a message that takes hundreds in memory.
  Part counted(Part part) {
    constexpr int64_t kMostParts = int64_t{1} << 23;
    if (part == Part::Node && ++nodes_ > kMostNodes) reject("it has more than {} nodes; split the model", kMostNodes);
    if (++parts_ > kMostParts) reject("it has more than {} names, attributes and tensors; split the model", kMostParts);
    return part;
  }

  const char* bytes_;
  int64_t nodes_ = 0, parts_ = 0;
};

class Splicer {
 public:
  Splicer(std::string_view bytes, const std::map<size_t, std::string_view>& data) : bytes_(bytes.data()), data_(data) {}

  // Gives the size of what it adds to `pieces`.
  size_t splice(Part part, ByteRange range, std::vector<WirePiece>& pieces) {
    if (part == Part::RawData) return add(data_.at(initializers_ - 1), pieces);
    const size_t end = range.offset + range.size;
    size_t total = 0, copied = range.offset;
    for (size_t position = range.offset, size = 0; position < end; position += size) {
      const size_t start = position;
      const uint64_t tag = take_varint(bytes_, position, end);
      size = take_size(tag, bytes_, position, end);
      const Part child = (tag & 7) == kDelimited ? child_of(part, tag >> 3) : Part::Other;
      if (child == Part::Tensor ? !data_.contains(initializers_++) : child != Part::Graph && child != Part::RawData)
        continue;
      total += add({bytes_ + copied, start - copied}, pieces);
      const size_t place = pieces.size();
      pieces.emplace_back();
      const size_t inner = splice(child, {position, size}, pieces);
      auto& header = std::get<std::string>(pieces[place]);
      append_varint(header, tag);
      append_varint(header, inner);
      total += header.size() + inner;
      copied = position + size;
    }
    return total + add({bytes_ + copied, end - copied}, pieces);
  }

 private:
  static size_t add(std::string_view bytes, std::vector<WirePiece>& pieces) {
    pieces.emplace_back(bytes);
    return bytes.size();
  }

  const char* bytes_;
  const std::map<size_t, std::string_view>& data_;
  size_t initializers_ = 0;
};

}  // namespace

std::vector<WirePiece> with_raw_data(std::string_view model, const std::map<size_t, std::string_view>& data) {
  std::vector<WirePiece> pieces;
  Splicer(model, data).splice(Part::Model, {0, model.size()}, pieces);
  return pieces;
}

std::string without_raw_data(std::span<const std::byte> model) {
  return Stripper(reinterpret_cast<const char*>(model.data())).strip(Part::Model, {0, model.size()}, 0);
}

}  // namespace burnish::importer
