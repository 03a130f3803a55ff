#pragma once

#include <string>
#include <string_view>

#include "data/tokenizer/aligned_text.h"

// Characters, classed as Hugging Face's tokenizers class them. All text here is valid UTF-8.
namespace burnish::data {

/// The number of bytes at the start that are valid UTF-8.
size_t valid_utf8_length(std::string_view bytes);

/// How many bytes at the start could begin a character, where they are not a whole one.
size_t unfinished_character_length(std::string_view bytes);

constexpr char32_t kReplacementCharacter = 0xFFFD;

inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/// Removes the first character from `text`, which is not empty.
char32_t take_character(std::string_view& text);
char32_t first_character(std::string_view text);
char32_t last_character(std::string_view text);
void append_character(std::string& text, char32_t character);

/// Calls `visit(character, part)` for each.
template <class Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  for (std::string_view rest = text; !rest.empty();) {
    const size_t begin = text.size() - rest.size();
    const char32_t character = take_character(rest);
    visit(character, Stretch{begin, text.size() - rest.size()});
  }
}

/// The bytes of the first grapheme cluster, such as a letter with its accents. `text` is not empty.
size_t grapheme_length(std::string_view text);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

bool is_space(char32_t character);
bool is_control(char32_t character);  // with formatting and private-use characters
bool is_punctuation(char32_t character);
bool is_numeric(char32_t character);
bool is_mark(char32_t character);
bool is_nonspacing_mark(char32_t character);

bool is_cased(char32_t character);
bool is_printable(char32_t character);  // as Python has it

void append_lowercase(char32_t character, std::string& text);
void append_uppercase(char32_t character, std::string& text);

/// NFD; NFC with `composed`; NFKD and NFKC with `compatible`.
std::string in_normal_form(std::string_view text, bool composed, bool compatible);

}  // namespace burnish::data
