#include "data/formats/npy.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/spool.h"

namespace burnish::data {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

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
    if (error != std::errc() || length < 0) reject_header(place);
    shape.push_back(length);
    text = skip(text.substr(end - text.data()), "L, ");  // Python 2 wrote 3L
  }
  return shape;
}

// In Fortran order a block of rows is a short run for each element of a row.
Array in_row_major_order(const Dense& column) {
  constexpr size_t kBlockBytes = size_t{4} << 20;
  const Array stored(column.type, column.bytes);
  const size_t width = size_of(column.type.dtype);
  const auto rows_in_block = static_cast<int64_t>(std::max<size_t>(kBlockBytes / column.row_bytes(), 1));
  Axes backwards = all_axes(column.type.rank());
  std::ranges::reverse(backwards);
  Spool spool;
  for (int64_t first = 0; first < column.rows(); first += rows_in_block) {
    Shape shape = permuted(column.type.shape, backwards);
    const int64_t rows = shape.back() = std::min(rows_in_block, column.rows() - first);
    const Array block = Array::uninitialized({column.type.dtype, shape});
    for (int64_t i = 0; i < block.size() / rows; ++i) {
      copy_bytes(stored, (i * column.rows() + first) * width, rows * width, block.data() + i * rows * width);
    }
    spool.write(block.transposed(backwards).data(), block.bytes());
  }
  return spool.finish();
}

struct Header {
  int64_t size = 0;          // of all that comes before the elements
  std::optional<Type> type;  // absent unless they are numbers
  bool is_big_endian = false, is_in_fortran_order = false;

  /// For strings: their code units, uint8 for bytes or uint32 for Unicode, with the longest's length as a last axis.
  std::optional<Type> letters;
};

Header read_header(std::string_view text, const std::string& place) {
  if (!text.starts_with(kMagic) || text.size() < 12 || text[6] < 1 || text[6] > 3) reject_header(place);
  const size_t start = text[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, text.data() + 8, start - 8);
  if (length > std::min(text.size(), kLongestNpyHeader) - start) reject_header(place);
  const std::string_view dictionary = text.substr(start, length);

  Header header{.size = static_cast<int64_t>(start + length)};
  std::string_view descriptor = skip(value_of(dictionary, "descr", place), "'\"");
  descriptor = descriptor.substr(0, descriptor.find_first_of("'\""));
  const std::string_view kind = skip(descriptor, "<>|=");
  if (int64_t longest = 0; (descriptor.starts_with("<U") || kind.starts_with('S')) &&
                           std::from_chars(kind.data() + 1, kind.data() + kind.size(), longest).ec == std::errc()) {
    header.letters = {kind[0] == 'U' ? DType::UInt32 : DType::UInt8,
                      parse_shape(value_of(dictionary, "shape", place), place)};
    header.letters->shape.push_back(std::max<int64_t>(longest, 0));
  }
  const auto* code = std::ranges::find(kCodes, kind, &Code::text);
  if (code == kCodes.end()) return header;
  header.type = {code->dtype, parse_shape(value_of(dictionary, "shape", place), place)};
  header.is_big_endian = descriptor.starts_with('>');
  const std::string_view order = value_of(dictionary, "fortran_order", place);
  header.is_in_fortran_order = order.starts_with("True");
  if (!header.is_in_fortran_order && !order.starts_with("False")) reject_header(place);
  return header;
}

// To NumPy any byte but zero is true, while kernels count on 0 or 1.
Dense with_plain_bools(const Dense& column) {
  return column.rewritten([](std::span<std::byte> bytes) {
    std::ranges::replace_if(bytes, [](std::byte byte) { return byte != std::byte{0}; }, std::byte{1});
  });
}

// NumPy pads each string with zeros. Bytes are read as Latin-1, which is right for ASCII and valid for all.
Text strings_in(const Dense& letters) {
  const auto string_at = [letters](int64_t row) {
    const Array units = Array::uninitialized({letters.type.dtype, {letters.type.shape[1]}});
    letters.read(row, 1, units.data());
    std::string text;
    for (int64_t i = 0; i < units.size() && units.get<int64_t>(i) != 0; ++i) {
      constexpr int32_t kReplacement = 0xFFFD;
      const auto letter = static_cast<int32_t>(units.get<int64_t>(i));
      std::array<utf8proc_uint8_t, 4> encoded{};
      const auto size = utf8proc_encode_char(utf8proc_codepoint_valid(letter) ? letter : kReplacement, encoded.data());
      text.append(encoded.begin(), encoded.begin() + size);
    }
    return text;
  };
  return {letters.rows(), string_at, "it holds text; save it as numbers, such as float32 or int64"};
}

}  // namespace

bool is_npy(const Array& bytes) { return text_of(bytes).starts_with(kMagic); }

void require_npy_size(std::string_view start, int64_t size, const std::string& place) {
  const Header header = read_header(start, place);
  if (const auto type = header.type ? header.type : header.letters) require_elements(*type, size - header.size, place);
}

Column read_npy(const Array& bytes, std::string name, std::string place) {
  const Header header = read_header(text_of(bytes), place);
  if (header.letters && header.letters->rank() <= 2 && header.letters->shape.back() > 0) {
    Type type = *header.letters;
    if (type.rank() == 1) type.shape.insert(type.shape.begin(), 1);
    const Text strings = strings_in({type, elements_at(bytes, header.size, type, place)});
    return {std::move(name), std::move(place), strings};
  }
  if (!header.type) {
    return {std::move(name), std::move(place),
            Unreadable{"it holds text, objects, records or dates; save it as numbers, such as float32 or int64"}};
  }
  Dense numbers{*header.type, elements_at(bytes, header.size, *header.type, place)};
  if (header.is_in_fortran_order && numbers.type.rank() > 1 && numbers.type.size() > 0)
    numbers.bytes = in_row_major_order(numbers).storage();
  if (numbers.type.dtype == DType::Bool) numbers = with_plain_bools(numbers);
  if (header.is_big_endian) numbers = numbers.with_bytes_swapped();
  return {std::move(name), std::move(place), std::move(numbers)};
}

DType numpy_dtype_for(DType dtype) {
  if (std::ranges::find(kCodes, dtype, &Code::dtype) != kCodes.end()) return dtype;
  if (is_float(dtype)) return DType::Float32;
  return kind_of(dtype) == Kind::Signed ? DType::Int8 : DType::UInt8;
}

std::string npy_header(const Type& type) {
  return npy_header(fmt::format("<{}", std::ranges::find(kCodes, type.dtype, &Code::dtype)->text), type.shape);
}

std::string npy_header(std::string_view descriptor, const Shape& shape) {
  constexpr int64_t kPrefixBytes = 10;
  std::string lengths;
  for (const int64_t length : shape) lengths += fmt::format("{},", length);
  std::string dictionary = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", descriptor, lengths);
  const int64_t size = round_up(kPrefixBytes + std::ssize(dictionary) + 1, 64) - kPrefixBytes;
  dictionary.resize(size - 1, ' ');
  const std::string version_and_size{1, 0, static_cast<char>(size & 0xFF), static_cast<char>(size >> 8)};
  return fmt::format("{}{}{}\n", kMagic, version_and_size, dictionary);
}

}  // namespace burnish::data
