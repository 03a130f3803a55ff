#pragma once

#include <string>
#include <string_view>

// Characters, classed as Hugging Face's tokenizers class them. All text here is valid UTF-8.
namespace burnish::data {

/// The number of bytes at the start that are valid UTF-8.
size_t valid_utf8_length(std::string_view bytes);

inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/// Removes the first character from `text`, which is not empty.
char32_t take_character(std::string_view& text);
char32_t first_character(std::string_view text);
char32_t last_character(std::string_view text);
void append_character(std::string& text, char32_t character);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

bool is_space(char32_t character);
bool is_control(char32_t character);  // with formatting and private-use characters
bool is_punctuation(char32_t character);
bool is_numeric(char32_t character);
bool is_mark(char32_t character);
bool is_nonspacing_mark(char32_t character);

std::string lowercased(std::string_view text);

/// NFD; NFC with `composed`; NFKD and NFKC with `compatible`.
std::string in_normal_form(std::string_view text, bool composed, bool compatible);

}  // namespace burnish::data
