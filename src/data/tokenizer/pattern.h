#pragma once

#include "data/settings.h"

namespace burnish::data {

/// A range of bytes in a text.
struct Stretch {
  size_t begin = 0, end = 0;
};

/// Finds its matches in a text, in order and without overlap. Several threads may call one at once.
using Pattern = std::function<std::vector<Stretch>(std::string_view)>;

/// Matches each character that passes the test, by itself.
Pattern character_pattern(std::function<bool(char32_t)> test);

/// A regular expression of our own, in Oniguruma's syntax, which is that of tokenizer.json.
Pattern regex_pattern(std::string_view expression);

/// From {"String": ...} or {"Regex": ...}.
Pattern read_pattern(const Setting& setting);

}  // namespace burnish::data
