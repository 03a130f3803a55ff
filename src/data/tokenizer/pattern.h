#pragma once

#include "data/settings.h"
#include "data/tokenizer/aligned_text.h"

namespace burnish::data {

/// Finds its matches in a text, in order and without overlap. Several threads may call one at once.
using Pattern = std::function<std::vector<Stretch>(std::string_view)>;

/// Matches each character that passes the test, by itself.
Pattern character_pattern(std::function<bool(char32_t)> test);

Pattern literal_pattern(std::string literal);

/// A regular expression in Oniguruma's syntax, which is that of tokenizer.json.
Pattern regex_pattern(std::string_view expression);

/// From {"String": ...} or {"Regex": ...}.
Pattern read_pattern(const Setting& setting);

AlignedText replaced(const AlignedText& text, const Pattern& pattern, std::string_view content);

/// What counts as part of a word in Hugging Face's own patterns, for use within a class. Oniguruma's \w differs.
constexpr std::string_view kWordCharacters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D})";

}  // namespace burnish::data
