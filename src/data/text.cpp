#include "data/text.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/spool.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

struct ByteOrderMark {
  std::string_view bytes;
  const char* encoding;
};

const ByteOrderMark* mark_of(const Array& bytes) {
  using namespace std::string_view_literals;
  static constexpr auto kMarks = std::to_array<ByteOrderMark>({{"\xEF\xBB\xBF"sv, "UTF-8"},
                                                               {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                               {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                               {"\xFF\xFE"sv, "UTF-16LE"},
                                                               {"\xFE\xFF"sv, "UTF-16BE"}});
  for (const ByteOrderMark& mark : kMarks) {
    if (text_of(bytes).starts_with(mark.bytes)) return &mark;
  }
  return nullptr;
}

// Gives the UTF-8 to `write` a piece at a time. False if it stopped at bytes that do not decode.
bool convert_to_utf8(const Array& bytes, const std::string& encoding,
                     const std::function<void(std::string_view)>& write) {
  constexpr size_t kPieceBytes = size_t{64} << 10;
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    reject(
        "there is no encoding named {:?}; give --encoding a name such as windows-1252, latin1, shift_jis or utf-16le",
        encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  Scan scan(bytes);
  std::string piece(kPieceBytes, '\0');
  char* input = bytes.data<char>();
  size_t left = bytes.bytes();
  for (bool is_done = false; !is_done;) {
    is_done = left == 0;  // a last call, with no input, gives a letter that was held back for its accents
    char* output = piece.data();
    size_t room = piece.size();
    const bool stopped = iconv(opened, is_done ? nullptr : &input, &left, &output, &room) == SIZE_MAX && errno != E2BIG;
    write({piece.data(), output});
    if (stopped) return false;
    scan.reach(input);
  }
  return true;
}

Array decoded(const Array& bytes, std::string encoding, const std::string& path, std::string_view way_out) {
  Array body = bytes;
  if (const ByteOrderMark* mark = mark_of(bytes)) {
    body = bytes.rows(std::ssize(mark->bytes), bytes.size() - std::ssize(mark->bytes));
    encoding = mark->encoding;
    way_out = "it differs from its byte-order mark, so save it again as UTF-8";
  }
  const bool is_utf8 = encoding.empty() || same_word(encoding, "utf-8") || same_word(encoding, "utf8");
  if (is_utf8) encoding = "UTF-8";
  Spool text;
  int64_t line_feeds = 0, carriage_returns = 0;
  const bool decodes = convert_to_utf8(body, encoding, [&](std::string_view piece) {
    line_feeds += std::ranges::count(piece, '\n');
    if (line_feeds == 0) carriage_returns += std::ranges::count(piece, '\r');
    if (!is_utf8) text.write(piece);
  });
  if (!decodes) {
    reject("{}: line {} is not {}; {}", path, 1 + (line_feeds > 0 ? line_feeds : carriage_returns), encoding, way_out);
  }
  return is_utf8 ? body : text.finish();
}

std::optional<double> plain_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
  return number;
}

}  // namespace

Array decoded_text(const Array& bytes, const std::string& encoding, const std::string& path) {
  return decoded(bytes, encoding, path,
                 encoding.empty() ? "name the file's encoding, as in --encoding windows-1252, or save it as UTF-8"
                                  : "give the file's own encoding to --encoding, or save it as UTF-8");
}

Array decoded_text(const Array& bytes, const std::string& path) {
  return decoded(bytes, "", path, "check the path, or save the file as UTF-8");
}

bool has_byte_order_mark(const Array& bytes) { return mark_of(bytes) != nullptr; }

// A text may have a stray control character, though not in its first line.
bool looks_binary(const Array& bytes) {
  if (has_byte_order_mark(bytes)) return false;
  const std::string_view start = text_of(bytes).substr(0, 4096);
  const auto is_low = [](unsigned char byte) { return byte < '\t'; };
  return std::ranges::any_of(start.substr(0, start.find('\n', 1)), is_low) ||
         50 * std::ranges::count_if(start, is_low) > std::ssize(start);
}

std::string composed(std::string_view text) {
  // A file's name need not be UTF-8.
  return valid_utf8_length(text) == text.size() ? in_normal_form(text, true, false) : std::string(text);
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
  return line;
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
