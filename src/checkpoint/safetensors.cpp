#include "checkpoint/safetensors.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "checkpoint/checksum.h"
#include "core/atomic_file.h"
#include "core/claims.h"
#include "core/errors.h"
#include "core/json_limits.h"
#include "data/bytes.h"

namespace burnish::checkpoint {
namespace {

using Json = nlohmann::json;

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kLongestHeader = 100'000'000;  // the format's own limit
constexpr const char* kMetadataKey = "__metadata__";
constexpr std::string_view kBlankChecksum = "00000000";

struct Code {
  std::string_view text;
  DType dtype;
};

constexpr auto kCodes = std::to_array<Code>({
    {"BOOL", DType::Bool},
    {"I8", DType::Int8},
    {"I16", DType::Int16},
    {"I32", DType::Int32},
    {"I64", DType::Int64},
    {"U8", DType::UInt8},
    {"U16", DType::UInt16},
    {"U32", DType::UInt32},
    {"U64", DType::UInt64},
    {"F16", DType::Float16},
    {"BF16", DType::BFloat16},
    {"F32", DType::Float32},
    {"F64", DType::Float64},
    {"C64", DType::Complex64},
    {"F8_E4M3", DType::Float8E4M3FN},
    {"F8_E4M3FNUZ", DType::Float8E4M3FNUZ},
    {"F8_E5M2", DType::Float8E5M2},
    {"F8_E5M2FNUZ", DType::Float8E5M2FNUZ},
    {"F8_E8M0", DType::Float8E8M0},
});

[[noreturn]] void reject_damaged(const std::string& path, const std::string& cause) {
  reject("{}: this is no safetensors file, or it is damaged or cut short ({}); copy or save it again", path, cause);
}

// Where the checksum's digits stand. Quotes within a JSON string are escaped, so only the key itself can match.
size_t checksum_position(std::string_view header) {
  const std::string opening = fmt::format("\"{}\":\"", kChecksumKey);
  const size_t found = header.find(opening);
  return found == std::string_view::npos ? found : found + opening.size();
}

void verify_checksum(std::string_view file, size_t header_end, const std::string& stated, const std::string& path) {
  const size_t position = checksum_position(file.substr(0, header_end));
  if (position == std::string_view::npos || stated.size() != kBlankChecksum.size()) {
    reject_damaged(path, "its checksum cannot be read");
  }
  const uint32_t before = checksum(kBlankChecksum, checksum(file.substr(0, position)));
  if (fmt::format("{:08x}", checksum(file.substr(position + kBlankChecksum.size()), before)) != stated) {
    reject_damaged(path, "a wrong checksum");
  }
}

Json parse_header(std::string_view file, const std::string& path, size_t& header_end) {
  if (file.starts_with("version https://git-lfs")) {
    reject("{}: this is a Git LFS pointer, not the weights; fetch them with `git lfs pull`", path);
  }
  uint64_t length = 0;
  if (file.size() < kLengthBytes) reject_damaged(path, "it has no header");
  std::memcpy(&length, file.data(), kLengthBytes);
  if (length > file.size() - kLengthBytes) reject_damaged(path, "its header is longer than the file");
  if (length > kLongestHeader) reject_damaged(path, "its header is longer than the format allows");
  header_end = kLengthBytes + length;
  const std::string_view text = file.substr(kLengthBytes, length);
  if (const auto excess = json_excess(text)) reject_damaged(path, "its header " + *excess);
  Json header = Json::parse(text, nullptr, false);
  if (!header.is_object()) reject_damaged(path, "its header is no JSON object");
  return header;
}

// Empty unless the field is a list of whole numbers that are not negative.
std::optional<Shape> counts_in(const Json& entry, const char* field) {
  const auto found = entry.find(field);
  if (found == entry.end() || !found->is_array()) return std::nullopt;
  Shape counts;
  for (const Json& count : *found) {
    if (!count.is_number_unsigned() || count.get<int64_t>() < 0) return std::nullopt;
    counts.push_back(count.get<int64_t>());
  }
  return counts;
}

struct Entry {
  std::string name;
  Type type;
  int64_t begin = 0;
  int64_t end = 0;
};

Entry read_entry(const std::string& name, const Json& entry, const std::string& path) {
  const auto shape = counts_in(entry, "shape");
  const auto offsets = counts_in(entry, "data_offsets");
  if (!shape || !offsets || offsets->size() != 2 || !entry.contains("dtype") || !entry["dtype"].is_string()) {
    reject_damaged(path, fmt::format("'{}' lacks a dtype, a shape or offsets", name));
  }
  const auto& text = entry["dtype"].get_ref<const std::string&>();
  const auto code = std::ranges::find(kCodes, text, &Code::text);
  if (code == kCodes.end()) reject("{}: '{}' has the dtype {}, which cannot be read; save it as F32", path, name, text);
  if (std::ssize(*shape) > kMostAxes) reject_damaged(path, fmt::format("'{}' has more than {} axes", name, kMostAxes));
  Entry result{name, {code->dtype, *shape}, offsets->front(), offsets->back()};
  if (!takes_bytes(result.type, result.end - result.begin)) {
    reject_damaged(
        path, fmt::format("'{}' is {}, but has {} bytes", name, to_string(result.type), result.end - result.begin));
  }
  return result;
}

std::map<std::string, std::string> read_metadata(const Json& object, const std::string& path) {
  std::map<std::string, std::string> metadata;
  if (object.is_null()) return metadata;
  if (!object.is_object()) reject_damaged(path, "its metadata is no JSON object");
  for (const auto& [key, value] : object.items()) {
    if (!value.is_string()) reject_damaged(path, fmt::format("its metadata '{}' is no string", key));
    metadata[key] = value.get<std::string>();
  }
  return metadata;
}

Array in_stored_dtype(const Array& array, const std::string& name, const std::string& path) {
  if (std::ranges::find(kCodes, array.dtype(), &Code::dtype) != kCodes.end()) return array;
  const Kind kind = kind_of(array.dtype());
  if (kind == Kind::Complex) reject("{}: safetensors has no complex128, which '{}' is; make it complex64", path, name);
  return array.converted(kind == Kind::Float ? DType::Float32 : kind == Kind::Signed ? DType::Int8 : DType::UInt8);
}

using StoredArrays = std::vector<std::pair<std::string, Array>>;

// The widest elements go first, so that every array is aligned although the format allows no gaps.
StoredArrays in_stored_order(const Safetensors& contents, const std::string& path) {
  StoredArrays arrays;
  for (const auto& [name, array] : contents.arrays) {
    if (name == kMetadataKey) reject("{}: safetensors reserves the name '{}'; rename that array", path, name);
    arrays.emplace_back(name, in_stored_dtype(array, name, path));
  }
  std::ranges::stable_sort(arrays, std::greater(), [](const auto& named) { return size_of(named.second.dtype()); });
  return arrays;
}

// With its length before it, and padded so that the first array starts a cache line.
std::string make_header(const StoredArrays& arrays, std::map<std::string, std::string> metadata,
                        const std::string& path) {
  Json header = Json::object();
  if (metadata.contains(kChecksumKey)) metadata[kChecksumKey] = kBlankChecksum;
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  size_t offset = 0;
  for (const auto& [name, array] : arrays) {
    header[name] = {{"dtype", std::ranges::find(kCodes, array.dtype(), &Code::dtype)->text},
                    {"shape", array.shape()},
                    {"data_offsets", {offset, offset + array.bytes()}}};
    offset += array.bytes();
  }
  std::string text(kLengthBytes, '\0');
  try {
    text += header.dump();
  } catch (const Json::type_error&) {
    reject("{}: a name is not UTF-8, as safetensors requires; rename it", path);
  }
  text.resize(round_up(std::ssize(text), 64), ' ');
  const uint64_t length = text.size() - kLengthBytes;
  std::memcpy(text.data(), &length, kLengthBytes);
  return text;
}

}  // namespace

Safetensors read_safetensors(const std::string& path) {
  const MappedFile mapped(path);
  const std::string_view file = data::text_of(mapped);
  size_t header_end = 0;
  const Json header = parse_header(file, path, header_end);

  Safetensors contents;
  std::vector<Entry> entries;
  for (const auto& [name, value] : header.items()) {
    if (name == kMetadataKey) {
      contents.metadata = read_metadata(value, path);
    } else {
      entries.push_back(read_entry(name, value, path));
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end)
      reject_damaged(path, fmt::format("'{}' overlaps another array or leaves a gap", entry.name));
    end = entry.end;
  }
  if (std::cmp_not_equal(end, file.size() - header_end)) {
    reject_damaged(path, fmt::format("its arrays take {} bytes, but {} follow", end, file.size() - header_end));
  }
  if (const auto stated = contents.metadata.find(kChecksumKey); stated != contents.metadata.end()) {
    verify_checksum(file, header_end, stated->second, path);
  }
  for (const Entry& entry : entries)
    contents.arrays[entry.name] = mapped.array_at(header_end + entry.begin, entry.type);
  return contents;
}

void write_safetensors(const std::string& path, const Safetensors& contents) {
  const StoredArrays arrays = in_stored_order(contents, path);
  std::string header = make_header(arrays, contents.metadata, path);
  AtomicFile file(path);
  if (contents.metadata.contains(kChecksumKey)) {
    uint32_t crc = checksum(header);
    for (const auto& [name, array] : arrays) crc = checksum(data::text_of(array), crc);
    header.replace(checksum_position(header), kBlankChecksum.size(), fmt::format("{:08x}", crc));
  }
  file.write(header);
  for (const auto& [name, array] : arrays) file.write(data::text_of(array));
  file.commit();
}

}  // namespace burnish::checkpoint
