#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// Removes and returns everything up to the next `separator`, which is dropped.
inline std::string_view take_until(std::string_view& text, char separator) {
  const size_t end = text.find(separator);
  const std::string_view piece = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return piece;
}

/// Removes `prefix` if the text starts with it, and says whether it did.
inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string collapse_spaces(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
void replace_all(std::string& text, std::string_view from, std::string_view to);

/// The whole text as a finite number.
std::optional<double> parse_number(std::string_view text);
std::optional<int> parse_integer(std::string_view text);

/// Only `*` and `?` are special, because case names are full of brackets and backslashes.
bool matches_glob(std::string_view text, std::string_view pattern);
bool matches_any_glob(std::string_view text, const std::vector<std::string>& patterns);

/// The line without terminal escapes and its closing carriage return. The result may point into `scratch`.
std::string_view clean_line(std::string_view line, std::string& scratch);

/// Empty if the variable is not set.
std::string environment_value(const char* name);

/// "line 3, column 14" for a byte offset.
std::string describe_place(std::string_view text, size_t offset);

/// "1 case", "2 cases".
std::string counted(size_t count, std::string_view noun);

}  // namespace assay
