#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/array.h"

namespace burnish::data {

/// In a table, with its line end.
constexpr size_t kLongestRow = size_t{64} << 20;

/// The bytes as text: without a byte-order mark, and as UTF-8 if the mark says UTF-16. Absent if they are not text.
std::optional<Array> decoded_text(const Array& bytes);

/// Without spaces at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

/// A finite number with this decimal mark, or true or false for 1 and 0.
std::optional<double> parse_number(std::string_view text, char decimal_mark = '.');

/// Compares ASCII letters without regard to case.
bool same_word(std::string_view a, std::string_view b);

}  // namespace burnish::data
