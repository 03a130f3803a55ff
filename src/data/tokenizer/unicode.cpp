#include "data/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "core/errors.h"

namespace burnish::data {
namespace {

const utf8proc_uint8_t* units_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool is_among(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(character));
  return category >= first && category <= last;
}

// Hugging Face's tables of punctuation, accents and formatting characters are those of Unicode 8. These are the starts
// and ends of the ranges in which such characters have been added since.
constexpr auto kNewerRanges = std::to_array<char32_t>(
    {0x61D,   0x61E,   0x7FD,   0x7FE,   0x890,   0x8E3,   0x9FD,   0x9FF,   0xA76,   0xA77,   0xAFA,   0xB00,
     0xB55,   0xB56,   0xC04,   0xC3D,   0xC77,   0xC78,   0xC84,   0xC85,   0xD00,   0xD01,   0xD3B,   0xD3D,
     0xD81,   0xD82,   0xEBA,   0xEBB,   0xECE,   0xECF,   0x180F,  0x1887,  0x1ABF,  0x1AEC,  0x1B4E,  0x1B50,
     0x1B7D,  0x1B80,  0x1DF6,  0x1DFC,  0x2E43,  0x2E5E,  0xA82C,  0xA82D,  0xA8C5,  0xA8C6,  0xA8FF,  0xA900,
     0xA9BD,  0xA9BE,  0x10D24, 0x10F8A, 0x11070, 0x11075, 0x110C2, 0x110CE, 0x111C9, 0x111CA, 0x111CF, 0x111D0,
     0x1123E, 0x11242, 0x1133B, 0x1133C, 0x113BB, 0x1145F, 0x11660, 0x1166D, 0x116B9, 0x116BA, 0x1182F, 0x12000,
     0x12FF1, 0x16130, 0x16D6D, 0x16F50, 0x16FE2, 0x16FE5, 0x1CF00, 0x1CF47, 0x1E000, 0x1E6F6, 0x1E944, 0x1E960});

bool was_among(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  return is_among(character, first, last) &&
         (std::ranges::upper_bound(kNewerRanges, character) - kNewerRanges.begin()) % 2 == 0;
}

bool is_ascii(char byte) { return (byte & 0x80) == 0; }

}  // namespace

size_t valid_utf8_length(std::string_view bytes) {
  size_t length = 0;
  for (int32_t character = 0; length < bytes.size();) {
    const auto left = static_cast<utf8proc_ssize_t>(bytes.size() - length);
    const auto size = is_ascii(bytes[length]) ? 1 : utf8proc_iterate(units_of(bytes) + length, left, &character);
    if (size < 0) break;
    length += size;
  }
  return length;
}

size_t unfinished_character_length(std::string_view bytes) {
  // The second byte's range depends on the first. One of these two completions lies within it.
  for (size_t length = std::min<size_t>(bytes.size(), 3); length > 0; --length) {
    for (const char* ending : {"\x80\x80\x80", "\xBF\xBF\xBF"}) {
      const std::string completed = std::string(bytes.substr(0, length)) + ending;
      int32_t character = 0;
      if (utf8proc_iterate(units_of(completed), std::ssize(completed), &character) > static_cast<int64_t>(length))
        return length;
    }
  }
  return 0;
}

char32_t take_character(std::string_view& text) {
  int32_t character = static_cast<unsigned char>(text[0]);
  const auto size = is_ascii(text[0]) ? 1 : utf8proc_iterate(units_of(text), std::ssize(text), &character);
  if (size < 0) fail("text that is not UTF-8 reached the tokenizer");
  text.remove_prefix(size);
  return character;
}

char32_t first_character(std::string_view text) { return take_character(text); }

char32_t last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
  return first_character(text.substr(start));
}

void append_character(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  std::array<utf8proc_uint8_t, 4> units{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(character), units.data());
  text.append(reinterpret_cast<const char*>(units.data()), size);
}

size_t grapheme_length(std::string_view text) {
  std::string_view rest = text;
  int32_t state = 0;
  for (auto last = static_cast<int32_t>(take_character(rest)); !rest.empty();
       last = static_cast<int32_t>(take_character(rest))) {
    if (utf8proc_grapheme_break_stateful(last, static_cast<int32_t>(first_character(rest)), &state)) break;
  }
  return text.size() - rest.size();
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_space(first_character(text))) take_character(text);
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_space(last_character(text))) {
    while (continues_character(text.back())) text.remove_suffix(1);
    text.remove_suffix(1);
  }
  return text;
}

bool is_space(char32_t character) {
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         is_among(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_control(char32_t character) { return was_among(character, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO); }

bool is_punctuation(char32_t character) {
  if (character == 0x166D || character == 0x111C9) return true;  // as in Unicode 8
  // In ASCII, symbols such as $ and + count too.
  return was_among(character, UTF8PROC_CATEGORY_PC, character < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_numeric(char32_t character) { return is_among(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO); }
bool is_mark(char32_t character) { return is_among(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME); }

bool is_nonspacing_mark(char32_t character) {
  if (character == 0x1734 || character == 0x1171E) return true;  // as in Unicode 8
  return was_among(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN);
}

bool is_cased(char32_t character) { return is_among(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT); }

bool is_printable(char32_t character) {
  return character == ' ' || is_among(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

// A small letter that folds to several, as ß does, has several capitals too.
void append_uppercase(char32_t character, std::string& text) {
  std::array<int32_t, 4> letters{};
  int boundary = 0;
  auto count = utf8proc_decompose_char(static_cast<int32_t>(character), letters.data(), letters.size(),
                                       UTF8PROC_CASEFOLD, &boundary);
  if (count < 2 || count > std::ssize(letters) || is_among(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LU)) {
    letters[0] = static_cast<int32_t>(character);
    count = 1;
  }
  for (int64_t i = 0; i < count; ++i) append_character(text, utf8proc_toupper(letters[i]));
}

void append_lowercase(char32_t character, std::string& text) {
  constexpr char32_t kDottedCapitalI = 0x130;  // the one letter whose lower case is two characters
  constexpr char32_t kDotAbove = 0x307;
  append_character(text, utf8proc_tolower(static_cast<int32_t>(character)));
  if (character == kDottedCapitalI) append_character(text, kDotAbove);
}

std::string in_normal_form(std::string_view text, bool composed, bool compatible) {
  if (std::ranges::all_of(text, is_ascii)) return std::string(text);
  const int options =
      UTF8PROC_STABLE | (composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (compatible ? UTF8PROC_COMPAT : 0);
  utf8proc_uint8_t* units = nullptr;
  const auto size = utf8proc_map(units_of(text), std::ssize(text), &units, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(units, std::free);
  if (size < 0) fail("a text cannot be normalized: {}", utf8proc_errmsg(size));
  return {reinterpret_cast<const char*>(units), static_cast<size_t>(size)};
}

}  // namespace burnish::data
