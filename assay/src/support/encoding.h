#pragma once

#include <string>
#include <string_view>

namespace assay {

/// Replaces each sequence that is not UTF-8 with U+FFFD. Text stays as bytes until a report or the terminal takes it.
std::string valid_utf8(std::string_view bytes);

/// Throws InputError unless iconv knows the encoding.
void check_encoding(const std::string& name);

/// Converts to UTF-8 from the encoding that a byte-order mark gives, or else from `encoding`, and drops the mark.
/// With neither, it leaves the bytes as they are and returns false.
bool decode(std::string& bytes, const std::string& encoding);

/// Valid UTF-8 with each control character spelled as an escape, so that it cannot steer a terminal. Tabs stay.
std::string printable(std::string_view bytes);

std::string encode_base64(std::string_view bytes);

/// Skips whatever is not in the alphabet, such as line breaks.
std::string decode_base64(std::string_view text);

}  // namespace assay
