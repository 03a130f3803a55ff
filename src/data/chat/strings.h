#pragma once

#include <span>

#include "data/chat/value.h"

// Python's operations on strings, for UTF-8.
namespace burnish::data::jinja {

enum class Ends { Left, Right, Both };

/// Without `characters`, it takes white space away.
std::string_view stripped(std::string_view text, Ends ends, const std::optional<std::string>& characters = {});

/// As string_view's, but in linear time whatever the texts are.
size_t find_text(std::string_view text, std::string_view part, size_t from = 0);

int64_t character_count(std::string_view text);

/// Without a separator, at runs of white space. A negative `most` is no limit on the cuts.
std::vector<Value> split(std::string_view text, const std::optional<std::string>& separator, int64_t most,
                         Budget& budget);
std::vector<Value> split_lines(std::string_view text, Budget& budget);

std::string joined(std::span<const Value> parts, std::string_view separator, Budget& budget);
std::string replaced(const std::string& text, const std::string& old, const std::string& content, int64_t most,
                     Budget& budget);

/// Python's title begins a word at each letter after a non-letter, and Jinja's after a space, a dash or a bracket.
enum class LetterCase { Lower, Upper, Capitalized, PythonTitle, JinjaTitle };
std::string in_case(std::string_view text, LetterCase letter_case);

}  // namespace burnish::data::jinja
