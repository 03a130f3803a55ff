#include "data/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::data {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostAxes = 64;  // NumPy's own limit

struct Code {
  std::string_view text;
  DType dtype;
};
constexpr auto kCodes = std::to_array<Code>({
    {"b1", DType::Bool},
    {"i1", DType::Int8},
    {"i2", DType::Int16},
    {"i4", DType::Int32},
    {"i8", DType::Int64},
    {"u1", DType::UInt8},
    {"u2", DType::UInt16},
    {"u4", DType::UInt32},
    {"u8", DType::UInt64},
    {"f2", DType::Float16},
    {"f4", DType::Float32},
    {"f8", DType::Float64},
    {"c8", DType::Complex64},
    {"c16", DType::Complex128},
});

[[noreturn]] void reject_header(const std::string& place) {
  reject("{}: the .npy header is damaged or cut short; copy or save it again", place);
}

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is a Python dictionary. This gives its text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key, const std::string& place) {
  const size_t found = header.find(key);
  if (found == std::string_view::npos) reject_header(place);
  return skip(skip(header.substr(found + key.size()), "'\""), ": ");
}

Shape parse_shape(std::string_view text, const std::string& place) {
  if (!text.starts_with('(')) reject_header(place);
  Shape shape;
  for (text = skip(text.substr(1), " "); !text.starts_with(')');) {
    int64_t length = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
    if (error != std::errc() || length < 0 || shape.size() == kMostAxes) reject_header(place);
    shape.push_back(length);
    text = skip(text.substr(end - text.data()), "L, ");  // Python 2 wrote 3L
  }
  return shape;
}

}  // namespace

bool is_npy(const Array& bytes) { return text_of(bytes).starts_with(kMagic); }

Column read_npy(const Array& bytes, std::string name, std::string place) {
  const std::string_view text = text_of(bytes);
  if (!is_npy(bytes) || text.size() < 12 || text[6] < 1 || text[6] > 3) reject_header(place);
  const size_t header_start = text[6] == 1 ? 10 : 12;
  uint32_t header_size = 0;
  std::memcpy(&header_size, text.data() + 8, header_start - 8);
  if (header_size > text.size() - header_start) reject_header(place);
  const std::string_view header = text.substr(header_start, header_size);

  Column column{std::move(name), std::move(place)};
  std::string_view descriptor = skip(value_of(header, "descr", column.place), "'\"");
  descriptor = descriptor.substr(0, descriptor.find_first_of("'\""));
  const auto* code = std::ranges::find(kCodes, skip(descriptor, "<>|="), &Code::text);
  if (code == kCodes.end()) {
    column.unreadable = "it holds text, objects, records or dates; save it as numbers, such as float32 or int64";
    return column;
  }
  column.type = {code->dtype, parse_shape(value_of(header, "shape", column.place), column.place)};
  column.bytes = elements_at(bytes, static_cast<int64_t>(header_start + header_size), column.type, column.place);
  if (descriptor.starts_with('>')) column.bytes = with_bytes_swapped({column.type, column.bytes}).storage();

  const std::string_view fortran_order = value_of(header, "fortran_order", column.place);
  if (fortran_order.starts_with("True")) {
    Axes backwards = all_axes(column.type.rank());
    std::ranges::reverse(backwards);
    column.bytes = column.array().reshaped(permuted(column.type.shape, backwards)).transposed(backwards).storage();
  } else if (!fortran_order.starts_with("False")) {
    reject_header(column.place);
  }
  return column;
}

DType numpy_dtype_for(DType dtype) {
  if (std::ranges::find(kCodes, dtype, &Code::dtype) != kCodes.end()) return dtype;
  if (is_float(dtype)) return DType::Float32;
  return kind_of(dtype) == Kind::Signed ? DType::Int8 : DType::UInt8;
}

std::string npy_header(const Type& type) {
  constexpr int64_t kPrefixBytes = 10;
  std::string lengths;
  for (const int64_t length : type.shape) lengths += fmt::format("{},", length);
  std::string dictionary = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                                       std::ranges::find(kCodes, type.dtype, &Code::dtype)->text, lengths);
  const int64_t size = round_up(kPrefixBytes + std::ssize(dictionary) + 1, 64) - kPrefixBytes;
  dictionary.resize(size - 1, ' ');
  const std::string version_and_size{1, 0, static_cast<char>(size & 0xFF), static_cast<char>(size >> 8)};
  return fmt::format("{}{}{}\n", kMagic, version_and_size, dictionary);
}

}  // namespace burnish::data
