#include "data/chat/strings.h"

#include <algorithm>
#include <cstring>

#include "data/tokenizer/unicode.h"

namespace burnish::data::jinja {
namespace {

bool is_python_space(char32_t character) { return is_space(character) || (character >= 0x1C && character <= 0x1F); }

void add_part(std::string_view part, std::vector<Value>& parts, Budget& budget) {
  budget.spend(parts.emplace_back(std::string(part)).size() + Budget::kStep);
}

}  // namespace

std::string_view stripped(std::string_view text, Ends ends, const std::optional<std::string>& characters) {
  std::u32string listed;
  for_each_character(characters.value_or(""), [&](char32_t character, Stretch) { listed += character; });
  std::ranges::sort(listed);
  const auto goes = [&](char32_t character) {
    return characters ? std::ranges::binary_search(listed, character) : is_python_space(character);
  };
  while (ends != Ends::Right && !text.empty() && goes(first_character(text))) take_character(text);
  while (ends != Ends::Left && !text.empty() && goes(last_character(text))) {
    while (continues_character(text.back())) text.remove_suffix(1);
    text.remove_suffix(1);
  }
  return text;
}

size_t find_text(std::string_view text, std::string_view part, size_t from) {
  if (part.empty()) return from;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

int64_t character_count(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, continues_character);
}

std::vector<Value> split(std::string_view text, const std::optional<std::string>& separator, int64_t most,
                         Budget& budget) {
  std::vector<Value> parts;
  if (separator) {
    if (separator->empty()) fault("it splits a text at an empty separator");
    for (size_t end = 0; std::ssize(parts) != most && (end = find_text(text, *separator)) != std::string_view::npos;) {
      add_part(text.substr(0, end), parts, budget);
      text.remove_prefix(end + separator->size());
    }
    add_part(text, parts, budget);
    return parts;
  }
  while (!(text = stripped(text, Ends::Left)).empty()) {
    std::string_view rest = text;
    while (!rest.empty() && (std::ssize(parts) == most || !is_python_space(first_character(rest))))
      take_character(rest);
    add_part(text.substr(0, text.size() - rest.size()), parts, budget);
    text = rest;
  }
  return parts;
}

std::vector<Value> split_lines(std::string_view text, Budget& budget) {
  constexpr std::u32string_view kLineEnds = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  std::vector<Value> lines;
  size_t begin = 0;
  for_each_character(text, [&](char32_t character, Stretch part) {
    if (part.begin < begin || kLineEnds.find(character) == std::u32string_view::npos) return;
    add_part(text.substr(begin, part.begin - begin), lines, budget);
    begin = part.end + (text.substr(part.begin).starts_with("\r\n") ? 1 : 0);
  });
  if (begin < text.size()) add_part(text.substr(begin), lines, budget);
  return lines;
}

std::string joined(std::span<const Value> parts, std::string_view separator, Budget& budget) {
  std::string text;
  for (const Value& part : parts) {
    budget.spend(part.weight() + static_cast<double>(separator.size()));
    text.append(&part == parts.data() ? "" : separator).append(to_text(part));
  }
  return text;
}

std::string replaced(const std::string& text, const std::string& old, const std::string& content, int64_t most,
                     Budget& budget) {
  if (old.empty()) unsupported("a replacement of the empty text");
  return joined(split(text, old, most, budget), content, budget);
}

std::string in_case(std::string_view text, LetterCase letter_case) {
  constexpr char32_t kCapitalSigma = 0x3A3, kFinalSigma = 0x3C2;
  constexpr std::u32string_view kBeforeWords = U"-({[<";
  std::string result;
  char32_t last = ' ';
  for_each_character(text, [&](char32_t character, Stretch part) {
    const bool is_upper = letter_case == LetterCase::Upper ||
                          (letter_case == LetterCase::Capitalized && part.begin == 0) ||
                          (letter_case == LetterCase::PythonTitle && !is_cased(last)) ||
                          (letter_case == LetterCase::JinjaTitle &&
                           (is_python_space(last) || kBeforeWords.find(last) != std::u32string_view::npos));
    const bool ends_word =
        is_cased(last) && (part.end == text.size() || !is_cased(first_character(text.substr(part.end))));
    if (is_upper)
      append_uppercase(character, result);
    else
      append_lowercase(character == kCapitalSigma && ends_word ? kFinalSigma : character, result);
    last = character;
  });
  return result;
}

}  // namespace burnish::data::jinja
