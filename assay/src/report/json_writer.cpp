#include "report/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "support/encoding.h"
#include "support/times.h"

namespace assay {
namespace {

constexpr auto is_plain = [] {
  std::array<bool, 256> table{};
  for (size_t c = ' '; c < 0x80; ++c) table[c] = c != '"' && c != '\\' && c != '<';
  return table;
}();

}  // namespace

JsonWriter& JsonWriter::close(char bracket) {
  put({&bracket, 1});
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view value) {
  open('"');
  while (true) {
    size_t plain = 0;
    while (plain < value.size() && is_plain[static_cast<unsigned char>(value[plain])]) ++plain;
    put(value.substr(0, plain));
    value.remove_prefix(plain);
    if (value.empty()) return close('"');
    const auto c = static_cast<unsigned char>(value.front());
    if (c >= 0x80) {
      const auto is_ascii = [](char byte) { return (byte & 0x80) == 0; };
      const size_t length = std::ranges::find_if(value, is_ascii) - value.begin();
      put(valid_utf8(value.substr(0, length)));
      value.remove_prefix(length);
      continue;
    }
    put("\\");
    if (c == '\n' || c == '\t') {
      put(c == '\n' ? "n" : "t");
    } else if (c == '"' || c == '\\') {
      put(value.substr(0, 1));
    } else {
      put(fmt::format("u{:04x}", c));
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
  put(spelling);
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::new_line() { return open('\n'); }

void JsonWriter::flush() { sink_({buffer_.data(), std::exchange(used_, 0)}); }

}  // namespace assay
