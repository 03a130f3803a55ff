#include <array>

#include "data/tokenizer/pattern.h"
#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kGpt2Words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view kWordsAndSigns = R"([\w\x{200C}\x{200D}]+|[^\w\x{200C}\x{200D}\s]+)";

// What becomes of a delimiter.
enum class Behavior { Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous };

Behavior read_behavior(const Setting& setting) {
  const std::string name = setting.text_or("Isolated");
  if (name == "Removed") return Behavior::Removed;
  if (name == "MergedWithPrevious") return Behavior::MergedWithPrevious;
  if (name == "MergedWithNext") return Behavior::MergedWithNext;
  if (name == "Contiguous") return Behavior::Contiguous;
  if (name != "Isolated") refuse_unsupported(setting, name);
  return Behavior::Isolated;
}

bool joins(Behavior behavior, bool follows_delimiter, bool is_delimiter) {
  if (behavior == Behavior::MergedWithPrevious) return is_delimiter && !follows_delimiter;
  if (behavior == Behavior::MergedWithNext) return follows_delimiter && !is_delimiter;
  return behavior == Behavior::Contiguous && follows_delimiter == is_delimiter;
}

void split_word(const std::string& word, const Pattern& pattern, Behavior behavior, bool inverts, Words& pieces) {
  std::optional<bool> follows_delimiter;
  size_t done = 0;
  const auto add_up_to = [&](size_t end, bool is_delimiter) {
    if (follows_delimiter && joins(behavior, *follows_delimiter, is_delimiter)) {
      pieces.back().append(word, done, end - done);
    } else if (behavior != Behavior::Removed || !is_delimiter) {
      pieces.emplace_back(word, done, end - done);
    }
    follows_delimiter = is_delimiter;
    done = end;
  };
  for (const Stretch& match : pattern(word)) {
    if (match.begin > done) add_up_to(match.begin, inverts);
    add_up_to(match.end, !inverts);
  }
  if (done < word.size()) add_up_to(word.size(), inverts);
}

PreTokenizer splitting(Pattern pattern, Behavior behavior, bool inverts = false) {
  return [=, pattern = std::move(pattern)](const Words& words) {
    Words pieces;
    for (const std::string& word : words) split_word(word, pattern, behavior, inverts, pieces);
    std::erase(pieces, "");
    return pieces;
  };
}

PreTokenizer splitting_at(std::function<bool(char32_t)> test, Behavior behavior) {
  return splitting(character_pattern(std::move(test)), behavior);
}

size_t bytes_in(const Words& words) {
  size_t bytes = 0;
  for (const std::string& word : words) bytes += word.size();
  return bytes;
}

PreTokenizer in_turn(std::vector<PreTokenizer> stages, const Setting& setting) {
  return [stages = std::move(stages), setting = setting.place()](Words words) {
    const size_t before = bytes_in(words);
    for (const PreTokenizer& stage : stages) {
      words = stage(std::move(words));
      require_modest_growth(before, bytes_in(words), setting);
    }
    return words;
  };
}

Words with_leading_spaces(Words words) {
  for (std::string& word : words) {
    if (!word.starts_with(' ')) word.insert(0, " ");
  }
  return words;
}

// A byte that prints as Latin-1 stands for itself. The others take the characters from 256 on, in order.
Words with_bytes_as_characters(Words words) {
  static const std::array<std::string, 256> kCharacters = [] {
    std::array<std::string, 256> characters;
    for (char32_t byte = 0, spare = 256; byte < 256; ++byte) {
      const bool prints = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      append_character(characters[byte], prints ? byte : spare++);
    }
    return characters;
  }();
  for (std::string& word : words) {
    std::string spelled;
    for (const unsigned char byte : word) spelled += kCharacters[byte];
    word = std::move(spelled);
  }
  return words;
}

PreTokenizer read_byte_level(const Setting& setting) {
  std::vector<PreTokenizer> stages;
  if (setting["add_prefix_space"].flag_or(true)) stages.emplace_back(with_leading_spaces);
  if (setting["use_regex"].flag_or(true)) stages.push_back(splitting(regex_pattern(kGpt2Words), Behavior::Isolated));
  stages.emplace_back(with_bytes_as_characters);
  return in_turn(std::move(stages), setting);
}

PreTokenizer read_delimiter(const Setting& setting) {
  if (setting.text().empty()) setting.refuse("must be one character; correct the file");
  return splitting_at([delimiter = first_character(setting.text())](char32_t found) { return found == delimiter; },
                      Behavior::Removed);
}

PreTokenizer read_stage(const Setting& setting) {
  const std::string type = setting["type"].text();
  if (type == "BertPreTokenizer") {
    return in_turn({splitting_at(is_space, Behavior::Removed), splitting_at(is_punctuation, Behavior::Isolated)},
                   setting);
  }
  if (type == "ByteLevel") return read_byte_level(setting);
  if (type == "Whitespace") return splitting(regex_pattern(kWordsAndSigns), Behavior::Removed, true);
  if (type == "WhitespaceSplit") return splitting_at(is_space, Behavior::Removed);
  if (type == "Punctuation") return splitting_at(is_punctuation, read_behavior(setting["behavior"]));
  if (type == "CharDelimiterSplit") return read_delimiter(setting["delimiter"]);
  if (type == "Digits") {
    return splitting_at(is_numeric,
                        setting["individual_digits"].flag_or(false) ? Behavior::Isolated : Behavior::Contiguous);
  }
  if (type == "Split") {
    return splitting(read_pattern(setting["pattern"]), read_behavior(setting["behavior"]),
                     setting["invert"].flag_or(false));
  }
  refuse_unsupported(setting, type);
}

}  // namespace

PreTokenizer read_pre_tokenizer(const Setting& setting) {
  std::vector<PreTokenizer> stages;
  for (const Setting& stage : stages_in(setting, "pretokenizers")) stages.push_back(read_stage(stage));
  return in_turn(std::move(stages), setting);
}

}  // namespace burnish::data
