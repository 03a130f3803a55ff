#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace burnish::tasks {

/// In Unicode's composed form, with one space between words and none at the ends.
std::string with_plain_spaces(std::string_view text);

/// The same in lower case and without punctuation, neither of which is heard. Marks stay, as many scripts write their
/// vowels with them.
std::string as_spoken(std::string_view text);

/// The fewest substitutions, insertions and deletions that turn one text into another, and the length of the truth.
struct TextErrors {
  int64_t wrong_words = 0, words = 0, wrong_characters = 0, characters = 0;

  /// Both have plain spaces, which count as characters.
  static TextErrors between(std::string_view truth, std::string_view answer);
};

}  // namespace burnish::tasks
