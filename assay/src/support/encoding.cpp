#include "support/encoding.h"

#include <fmt/format.h>
#include <iconv.h>
#include <utf8.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "support/error.h"

namespace assay {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;
constexpr std::string_view base64_alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

/// GNU libiconv can replace a bad byte. The C library's iconv can only skip it.
Converter open_converter(std::string name) {
  if (name == "latin-1" || name == "utf-16-le" || name == "utf-16-be") name.erase(name.rfind('-'), 1);  // as in Python
#ifdef ICONV_SET_FALLBACKS
  iconv_t converter = iconv_open("UTF-8", name.c_str());
#else
  iconv_t converter = iconv_open("UTF-8//IGNORE", name.c_str());
#endif
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    throw InputError("--encoding cannot be '" + name + "'; it takes a name from `iconv --list`, such as cp1252");
  }
#ifdef ICONV_SET_FALLBACKS
  iconv_fallbacks fallbacks{.mb_to_uc_fallback = [](const char*, size_t, auto write, void* output, void*) {
    const unsigned replacement = 0xFFFD;
    write(&replacement, 1, output);
  }};
  iconvctl(converter, ICONV_SET_FALLBACKS, &fallbacks);
#endif
  return {converter, iconv_close};
}

std::string convert(std::string& bytes, const std::string& encoding) {
  const Converter converter = open_converter(encoding);
  std::string text;
  std::array<char, 1 << 16> block;
  char* in = bytes.data();
  // It stops early only at a character that the end of the file cuts short.
  for (size_t left = bytes.size(), before = 0; left > 0 && left != before;) {
    before = left;
    char* out = block.data();
    size_t space = block.size();
    iconv(converter.get(), &in, &left, &out, &space);
    text.append(block.data(), out);
  }
  return text;
}

}  // namespace

std::string valid_utf8(std::string_view bytes) { return utf8::replace_invalid(bytes); }

void check_encoding(const std::string& name) { open_converter(name); }

bool decode(std::string& bytes, const std::string& encoding) {
  using namespace std::string_view_literals;
  const bool is_utf32 = bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv);
  if (is_utf32 || bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    bytes = convert(bytes, is_utf32 ? "UTF-32" : "UTF-16");
  } else if (!bytes.starts_with(utf8_mark)) {
    if (encoding.empty()) return false;
    bytes = convert(bytes, encoding);
  }
  size_t start = 0;
  while (std::string_view(bytes).substr(start).starts_with(utf8_mark)) start += utf8_mark.size();
  bytes.erase(0, start);
  return true;
}

std::string printable(std::string_view bytes) {
  std::string text;
  for (const char32_t point : utf8::utf8to32(std::string_view(valid_utf8(bytes)))) {
    const bool is_control = (point < ' ' && point != '\t') || (point >= 0x7F && point < 0xA0);
    const bool reorders_text = (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
    if (is_control) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned>(point));
    } else if (reorders_text) {
      text += fmt::format("\\u{:04x}", static_cast<unsigned>(point));
    } else {
      utf8::append(point, text);
    }
  }
  return text;
}

std::string encode_base64(std::string_view bytes) {
  std::string text;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char byte : bytes) {
    bits = bits << 8U | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6) text += base64_alphabet[bits >> (count - 6) & 63U];
  }
  if (count > 0) text += base64_alphabet[bits << (6 - count) & 63U];
  text.resize((text.size() + 3) / 4 * 4, '=');
  return text;
}

std::string decode_base64(std::string_view text) {
  std::string bytes;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char c : text) {
    const size_t value = base64_alphabet.find(c);
    if (value == std::string_view::npos) continue;
    bits = bits << 6U | static_cast<unsigned>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

}  // namespace assay
