#include "data/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "data/bytes.h"
#include "data/spool.h"

namespace burnish::data {
namespace {

std::optional<Array> from_utf16(const Array& bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  Spool text;
  std::u16string units;
  try {
    for_each_piece(bytes, [&](std::string_view piece) {
      const size_t held = units.size();
      units.resize(held + piece.size() / 2);
      std::memcpy(&units[held], piece.data(), piece.size());
      if (big_endian) swap_bytes(&units[held], piece.size(), DType::UInt16);
      const bool ends_within_pair = (units.back() & 0xFC00) == 0xD800;
      const size_t whole = units.size() - (ends_within_pair ? 1 : 0);
      // A path is the standard library's one conversion between encodings that is not deprecated.
      text.write(std::filesystem::path(units.substr(0, whole)).native());
      units.erase(0, whole);
    });
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  return units.empty() ? std::optional(text.finish()) : std::nullopt;
}

// A text may have a stray control character, though not in its first line.
bool looks_binary(std::string_view start) {
  const auto is_control = [](unsigned char byte) { return byte < '\t'; };
  return std::ranges::any_of(start.substr(0, start.find('\n', 1)), is_control) ||
         50 * std::ranges::count_if(start, is_control) > std::ssize(start);
}

std::optional<double> plain_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
  return number;
}

}  // namespace

std::optional<Array> decoded_text(const Array& bytes) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  const bool big_endian = text_of(bytes).starts_with("\xFE\xFF");
  const auto text = big_endian || text_of(bytes).starts_with("\xFF\xFE") ? from_utf16(bytes, big_endian) : bytes;
  if (!text || looks_binary(text_of(*text).substr(0, 4096))) return std::nullopt;
  const int64_t skipped = text_of(*text).starts_with(kMark) ? std::ssize(kMark) : 0;
  return text->rows(skipped, text->size() - skipped);
}

std::string_view trimmed(std::string_view text) {
  const auto is_plain = [](unsigned char byte) { return byte > ' ' && byte < 0x80; };
  if (!text.empty() && is_plain(text.front()) && is_plain(text.back())) return text;
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\xC2\xA0"}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  constexpr std::string_view kMinusSign = "\xE2\x88\x92";
  if (const auto number = decimal_mark == '.' ? plain_number(text) : std::nullopt) return number;
  if (same_word(text, "true")) return 1;
  if (same_word(text, "false")) return 0;
  if (decimal_mark != '.' && text.find('.') != std::string_view::npos) return std::nullopt;
  std::string plain(text);
  if (plain.starts_with(kMinusSign)) plain.replace(0, kMinusSign.size(), "-");
  if (plain.starts_with('+') && !plain.starts_with("+-")) plain.erase(0, 1);
  std::ranges::replace(plain, decimal_mark, '.');
  return plain_number(plain);
}

bool same_word(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

}  // namespace burnish::data
