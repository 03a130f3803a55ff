#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/array.h"

namespace burnish::data {

/// In a table, with its line end.
constexpr size_t kLongestRow = size_t{64} << 20;

/// The bytes as UTF-8, without a byte-order mark. A mark says what the encoding is; failing that `encoding` does, which
/// is empty for UTF-8. Rejects bytes that do not decode, with their line. Valid UTF-8 is not copied.
Array decoded_text(const Array& bytes, const std::string& encoding, const std::string& path);

/// The same for a file that --encoding does not apply to, such as a model's settings.
Array decoded_text(const Array& bytes, const std::string& path);

bool has_byte_order_mark(const Array& bytes);

/// True if the bytes start like those of no text in UTF-8: for the message about a file of an unknown format.
bool looks_binary(const Array& bytes);

/// In Unicode's composed form, NFC, so that names which look alike are equal. What is not UTF-8 stays as it is.
std::string composed(std::string_view text);

/// Removes the first line and its end, of any system, from `rest`, and gives the line.
std::string_view take_line(std::string_view& rest);

/// Without spaces at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

/// A finite number with this decimal mark, or true or false for 1 and 0.
std::optional<double> parse_number(std::string_view text, char decimal_mark = '.');

/// Compares ASCII letters without regard to case.
bool same_word(std::string_view a, std::string_view b);

}  // namespace burnish::data
