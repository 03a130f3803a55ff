#include "checkpoint/tensorflow_entry.h"

#include <google/protobuf/unknown_field_set.h>

#include <map>

namespace burnish::checkpoint {
namespace {

using google::protobuf::UnknownField;

constexpr int64_t kStringType = 7;

// TensorFlow's numbers. The quantised types, 11 to 13, 15 and 16, are stored as plain integers.
const std::map<int64_t, DType> kDTypes{
    {1, DType::Float32}, {2, DType::Float64},     {3, DType::Int32},     {4, DType::UInt8},   {5, DType::Int16},
    {6, DType::Int8},    {8, DType::Complex64},   {9, DType::Int64},     {10, DType::Bool},   {11, DType::Int8},
    {12, DType::UInt8},  {13, DType::Int32},      {14, DType::BFloat16}, {15, DType::Int16},  {16, DType::UInt16},
    {17, DType::UInt16}, {18, DType::Complex128}, {19, DType::Float16},  {22, DType::UInt32}, {23, DType::UInt64}};

struct Malformed {};

// A protobuf message, read by its field numbers.
class Fields {
 public:
  explicit Fields(std::string_view bytes) {
    if (!set_.ParseFromString(bytes)) throw Malformed();
  }

  int64_t number(int field, int64_t if_absent = 0) const {
    for (int i = set_.field_count() - 1; i >= 0; --i) {
      const UnknownField& found = set_.field(i);
      if (found.number() != field) continue;
      if (found.type() == UnknownField::TYPE_VARINT) return static_cast<int64_t>(found.varint());
      if (found.type() == UnknownField::TYPE_FIXED32) return found.fixed32();
      throw Malformed();
    }
    return if_absent;
  }

  /// They live as long as this does.
  std::vector<std::string_view> messages(int field) const {
    std::vector<std::string_view> all;
    for (int i = 0; i < set_.field_count(); ++i) {
      if (set_.field(i).number() != field) continue;
      if (set_.field(i).type() != UnknownField::TYPE_LENGTH_DELIMITED) throw Malformed();
      all.emplace_back(set_.field(i).length_delimited());
    }
    return all;
  }

  Fields message(int field) const {
    const auto all = messages(field);
    return Fields(all.empty() ? "" : all.back());
  }

 private:
  google::protobuf::UnknownFieldSet set_;
};

Slice parse_slice(std::string_view bytes) {
  Slice slice;
  const Fields extents(bytes);
  for (const std::string_view message : extents.messages(1)) {
    const Fields extent(message);
    slice.push_back({extent.number(1), extent.number(2, Extent::kWhole)});
  }
  return slice;
}

// The fewest n bytes that hold the value in 7n bits, big-endian, with the top n bits flipped.
void append_signed(std::string& key, int64_t value) {
  const auto magnitude = static_cast<uint64_t>(value < 0 ? ~value : value);
  int count = 1;
  while (count < 10 && magnitude >> (7 * count - 1) != 0) ++count;
  std::string bytes(count, '\0');
  for (int i = 0; i < count; ++i) bytes[count - 1 - i] = static_cast<char>(value >> std::min(8 * i, 63));
  for (int bit = 0; bit < count; ++bit) bytes[bit / 8] ^= static_cast<char>(0x80 >> bit % 8);
  key += bytes;
}

}  // namespace

std::optional<BundleHeader> parse_bundle_header(std::string_view bytes) try {
  const Fields fields(bytes);
  return BundleHeader{fields.number(1), fields.number(2) != 0, fields.message(3).number(2)};
} catch (const Malformed&) {
  return std::nullopt;
}

std::optional<BundleEntry> parse_bundle_entry(std::string_view bytes) try {
  const Fields fields(bytes);
  BundleEntry entry{.is_string = fields.number(1) == kStringType,
                    .shard = fields.number(3),
                    .offset = fields.number(4),
                    .size = fields.number(5),
                    .checksum = static_cast<uint32_t>(fields.number(6))};
  if (const auto known = kDTypes.find(fields.number(1)); known != kDTypes.end()) entry.dtype = known->second;
  const Fields shape = fields.message(2);
  for (const std::string_view axis : shape.messages(2)) entry.shape.push_back(Fields(axis).number(1));
  for (const std::string_view slice : fields.messages(7)) entry.slices.push_back(parse_slice(slice));
  return entry;
} catch (const Malformed&) {
  return std::nullopt;
}

std::string slice_key(std::string_view name, const Slice& slice) {
  std::string key(1, '\0');
  for (const char letter : name) {
    key += letter;
    if (letter == '\0' || letter == '\xFF') key += static_cast<char>(~letter);
  }
  key.append("\0\1", 2);
  std::string rank;
  for (size_t rest = slice.size(); rest > 0; rest >>= 8) rank.insert(0, 1, static_cast<char>(rest));
  key += static_cast<char>(rank.size()) + rank;
  for (const Extent& extent : slice) {
    append_signed(key, extent.start);
    append_signed(key, extent.length);
  }
  return key;
}

}  // namespace burnish::checkpoint
