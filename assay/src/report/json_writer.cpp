#include "report/json_writer.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <utility>

#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

constexpr size_t flush_size = size_t{1} << 18U;

constexpr auto is_plain = [] {
  std::array<bool, 256> table{};
  for (size_t c = ' '; c < 0x80; ++c) table[c] = c != '"' && c != '\\' && c != '<';
  return table;
}();

}  // namespace

void JsonWriter::separate() {
  if (std::exchange(needs_comma_, false)) buffer_ += ',';
}

JsonWriter& JsonWriter::key(std::string_view name) {
  separate();
  buffer_ += '"';
  buffer_.append(name).append("\":");
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  buffer_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  buffer_ += bracket;
  needs_comma_ = true;
  if (buffer_.size() > flush_size) flush();
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view value) {
  open('"');
  while (true) {
    size_t plain = 0;
    while (plain < value.size() && is_plain[static_cast<unsigned char>(value[plain])]) ++plain;
    buffer_.append(value.data(), plain);
    value.remove_prefix(plain);
    if (value.empty()) return close('"');
    const auto c = static_cast<unsigned char>(value.front());
    if (c >= 0x80) {
      move_wide_character(value, buffer_);
      continue;
    }
    buffer_ += '\\';
    if (c == '\n' || c == '\t') {
      buffer_ += c == '\n' ? 'n' : 't';
    } else if (c == '"' || c == '\\') {
      buffer_ += value.front();
    } else {
      constexpr std::string_view hex = "0123456789abcdef";
      buffer_.append({'u', '0', '0', hex[c / 16], hex[c % 16]});
    }
    value.remove_prefix(1);
  }
}

JsonWriter& JsonWriter::integer(std::optional<int64_t> value) {
  return value ? literal(fmt::format_int(*value).c_str()) : null();
}

JsonWriter& JsonWriter::number(std::optional<double> value) {
  if (!value) return null();
  const double rounded = std::round(*value * 1e6) / 1e6;
  return std::isfinite(rounded) ? literal(fmt::to_string(rounded)) : null();
}

JsonWriter& JsonWriter::instant(std::optional<double> value) { return value ? text(format_instant(*value)) : null(); }

JsonWriter& JsonWriter::literal(std::string_view spelling) {
  separate();
  buffer_ += spelling;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::new_line() { return open('\n'); }

void JsonWriter::flush() {
  sink_(buffer_);
  buffer_.clear();
}

}  // namespace assay
