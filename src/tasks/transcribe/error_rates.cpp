#include "tasks/transcribe/error_rates.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "data/text.h"
#include "data/tokenizer/unicode.h"

namespace burnish::tasks {
namespace {

template <class Items>
int64_t edit_distance(const Items& a, const Items& b) {
  std::vector<int64_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const auto& item : a) {
    int64_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j)
      diagonal = std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + (item == b[j] ? 0 : 1)}));
  }
  return row.back();
}

std::vector<std::string_view> words_in(std::string_view text) {
  std::vector<std::string_view> words;
  for (const auto word : std::views::split(text, ' ')) words.emplace_back(word.begin(), word.end());
  return words;
}

std::u32string characters_in(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) characters += data::take_character(text);
  return characters;
}

}  // namespace

std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  for (const char32_t character : characters_in(data::composed(text))) {
    if (!data::is_space(character)) {
      data::append_character(plain, character);
    } else if (!plain.empty() && plain.back() != ' ') {
      plain += ' ';
    }
  }
  if (plain.ends_with(' ')) plain.pop_back();
  return plain;
}

std::string as_spoken(std::string_view text) {
  constexpr std::u32string_view kSymbols = U"$+<=>^`|~";  // tokenizers count these as punctuation, and Unicode does not
  std::string spoken;
  for (const char32_t character : characters_in(text)) {
    if (!data::is_punctuation(character) || kSymbols.find(character) != std::u32string_view::npos)
      data::append_lowercase(character, spoken);
  }
  return with_plain_spaces(spoken);
}

TextErrors TextErrors::between(std::string_view truth, std::string_view answer) {
  const std::vector<std::string_view> words = words_in(truth);
  const std::u32string characters = characters_in(truth);
  return {edit_distance(words, words_in(answer)), std::ssize(words), edit_distance(characters, characters_in(answer)),
          std::ssize(characters)};
}

}  // namespace burnish::tasks
