#include "data/formats/arrow_cell.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/array.h"

namespace burnish::data {
namespace {

bool bit_at(const void* bits, int64_t index) {
  return ((static_cast<const uint8_t*>(bits)[index / 8] >> (index % 8)) & 1) != 0;
}

// A decimal's format is "d:PRECISION,SCALE", with ",BITS" unless those are 128.
bool is_decimal_of_128_bits(std::string_view format) {
  return format.starts_with("d:") && (format.find(',') == format.rfind(',') || format.ends_with(",128"));
}

std::string quoted_for_json(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

ArrowKind kind_of(const ArrowSchema& schema) {
  if (schema.dictionary != nullptr) return kind_of(*schema.dictionary);
  const std::string_view format = schema.format;
  const auto is_among = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  if (format == "n") return ArrowKind::Null;
  if (is_among("bcCsSiIlL")) return ArrowKind::Integer;
  if (is_among("efg") || is_decimal_of_128_bits(format)) return ArrowKind::Real;
  if (is_among("uU") || format == "vu") return ArrowKind::Text;
  if (is_among("zZ") || format == "vz") return ArrowKind::Bytes;
  if (format == "+l" || format == "+L" || format.starts_with("+w:")) return ArrowKind::List;
  return format == "+s" ? ArrowKind::Struct : ArrowKind::Other;
}

ArrowCell::ArrowCell(const ArrowSchema& schema, const ArrowArray& array, int64_t index)
    : schema_(&schema),
      array_(&array),
      format_(schema.format),
      index_(array.offset + index),
      is_null_(format_ == "n" || kind() == ArrowKind::Other ||
               (array.null_count != 0 && array.buffers[0] != nullptr && !bit_at(array.buffers[0], index_))) {
  if (schema.dictionary != nullptr && !is_null_) *this = ArrowCell(*schema.dictionary, *array.dictionary, integer());
}

template <class Stored>
Stored ArrowCell::stored(int64_t buffer, int64_t index) const {
  Stored value;
  std::memcpy(&value, static_cast<const char*>(array_->buffers[buffer]) + index * sizeof value, sizeof value);
  return value;
}

int64_t ArrowCell::integer() const {
  switch (format_[0]) {
    case 'b':
      return bit_at(array_->buffers[1], index_) ? 1 : 0;
    case 'c':
      return stored<int8_t>(1, index_);
    case 'C':
      return stored<uint8_t>(1, index_);
    case 's':
      return stored<int16_t>(1, index_);
    case 'S':
      return stored<uint16_t>(1, index_);
    case 'i':
      return stored<int32_t>(1, index_);
    case 'I':
      return stored<uint32_t>(1, index_);
    default:
      return stored<int64_t>(1, index_);
  }
}

double ArrowCell::number() const {
  if (is_null_) return NAN;
  switch (format_[0]) {
    case 'e': {
      const auto bits = stored<uint16_t>(1, index_);
      return Array::borrow({DType::Float16, {}}, &bits).get<double>(0);
    }
    case 'f':
      return stored<float>(1, index_);
    case 'g':
      return stored<double>(1, index_);
    case 'L':
      return static_cast<double>(stored<uint64_t>(1, index_));
    case 'd':
      return static_cast<double>(stored<__int128_t>(1, index_)) /
             std::pow(10.0, std::strtod(format_.data() + format_.find(',') + 1, nullptr));
    default:
      return static_cast<double>(integer());
  }
}

int64_t ArrowCell::offset_at(int64_t index) const {
  if (format_.starts_with("+w:")) return index * std::strtoll(format_.data() + 3, nullptr, 10);
  return std::isupper(static_cast<unsigned char>(format_.back())) != 0 ? stored<int64_t>(1, index)
                                                                       : stored<int32_t>(1, index);
}

// A view is four numbers: the length, and then either the bytes themselves, or their start, a buffer and an offset.
std::string_view ArrowCell::bytes() const {
  constexpr int32_t kMostInline = 12;
  if (is_null_) return {};
  const auto at = [&](int64_t buffer, int64_t offset, int64_t size) {
    return size == 0 ? std::string_view()
                     : std::string_view(static_cast<const char*>(array_->buffers[buffer]) + offset, size);
  };
  if (format_[0] != 'v') return at(2, offset_at(index_), offset_at(index_ + 1) - offset_at(index_));
  const auto size = stored<int32_t>(1, 4 * index_);
  if (size <= kMostInline) return at(1, 16 * index_ + 4, size);
  return at(2 + stored<int32_t>(1, 4 * index_ + 2), stored<int32_t>(1, 4 * index_ + 3), size);
}

std::string ArrowCell::text() const {
  if (is_null_) return {};
  if (kind() == ArrowKind::Text) return std::string(bytes());
  if (format_ == "b") return integer() != 0 ? "true" : "false";
  if (format_ == "L") return fmt::to_string(stored<uint64_t>(1, index_));
  if (kind() == ArrowKind::Integer) return fmt::to_string(integer());
  if (std::isnan(number())) return {};
  return format_ == "f" ? fmt::to_string(stored<float>(1, index_)) : fmt::to_string(number());
}

std::string ArrowCell::json() const {
  if (is_null_ || kind() == ArrowKind::Bytes) return "null";
  if (kind() == ArrowKind::Text) return quoted_for_json(bytes());
  const bool is_list = kind() == ArrowKind::List;
  if (!is_list && kind() != ArrowKind::Struct) return std::isfinite(number()) ? text() : "null";
  std::string all;
  for (int64_t i = 0; i < size(); ++i) {
    if (!is_list && (*this)[i].is_null()) continue;  // a struct has every field that any row has
    all += fmt::format("{}{}{}", all.empty() ? "" : ",", is_list ? "" : quoted_for_json(name_of(i)) + ":",
                       (*this)[i].json());
  }
  return is_list ? "[" + all + "]" : "{" + all + "}";
}

int64_t ArrowCell::size() const {
  if (is_null_) return 0;
  return format_ == "+s" ? schema_->n_children : offset_at(index_ + 1) - offset_at(index_);
}

ArrowCell ArrowCell::operator[](int64_t position) const {
  if (format_ == "+s") return {*schema_->children[position], *array_->children[position], index_};
  return {*schema_->children[0], *array_->children[0], offset_at(index_) + position};
}

}  // namespace burnish::data
