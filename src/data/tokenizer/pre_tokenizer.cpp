#include <fmt/format.h>

#include <array>

#include "data/tokenizer/pattern.h"
#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

using Cutter = std::function<void(Words&)>;

constexpr std::string_view kGpt2Words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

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

void split_word(const AlignedText& text, Stretch word, const Pattern& pattern, Behavior behavior, bool inverts,
                std::vector<Stretch>& parts) {
  std::optional<bool> follows_delimiter;
  size_t done = word.begin;
  const auto add_up_to = [&](size_t end, bool is_delimiter) {
    if (follows_delimiter && joins(behavior, *follows_delimiter, is_delimiter)) {
      parts.back().end = end;
    } else if (behavior != Behavior::Removed || !is_delimiter) {
      parts.push_back({done, end});
    }
    follows_delimiter = is_delimiter;
    done = end;
  };
  for (const Stretch& match : pattern(text.text(word))) {
    if (word.begin + match.begin > done) add_up_to(word.begin + match.begin, inverts);
    add_up_to(word.begin + match.end, !inverts);
  }
  if (done < word.end) add_up_to(word.end, inverts);
}

Cutter splitting(Pattern pattern, Behavior behavior, bool inverts = false) {
  return [=, pattern = std::move(pattern)](Words& words) {
    std::vector<Stretch> parts;
    for (const Stretch word : words.parts) split_word(words.text, word, pattern, behavior, inverts, parts);
    std::erase_if(parts, [](Stretch part) { return part.size() == 0; });
    words.parts = std::move(parts);
  };
}

Cutter splitting_at(std::function<bool(char32_t)> test, Behavior behavior) {
  return splitting(character_pattern(std::move(test)), behavior);
}

// `rewrite(text, word, result)` appends what stands for each word.
template <class Rewrite>
Cutter by_word(Rewrite rewrite) {
  return [rewrite = std::move(rewrite)](Words& words) {
    AlignedText result;
    for (Stretch& word : words.parts) {
      const size_t begin = result.size();
      rewrite(words.text, word, result);
      word = {begin, result.size()};
    }
    words.text = std::move(result);
  };
}

void with_leading_space(const AlignedText& text, Stretch word, AlignedText& result) {
  if (!text.text(word).starts_with(' ')) result.append(" ", text, {word.begin, word.begin});
  result.copy(text, word);
}

void with_bytes_as_characters(const AlignedText& text, Stretch word, AlignedText& result) {
  std::string character;
  for (size_t i = word.begin; i < word.end; ++i) {
    character.clear();
    append_character(character, byte_character(text.text()[i]));
    result.append(character, text, {i, i + 1});
  }
}

char32_t one_character_in(const Setting& setting) {
  std::string_view text = setting.text();
  const char32_t character = text.empty() ? 0 : take_character(text);
  if (setting.text().empty() || !text.empty()) setting.refuse("must be one character; correct the file");
  return character;
}

void add_byte_level(const Setting& setting, std::optional<bool> adds_space, std::vector<Cutter>& stages) {
  if (adds_space.value_or(setting["add_prefix_space"].flag_or(true))) stages.push_back(by_word(with_leading_space));
  if (setting["use_regex"].flag_or(true)) stages.push_back(splitting(regex_pattern(kGpt2Words), Behavior::Isolated));
  stages.push_back(by_word(with_bytes_as_characters));
}

void add_metaspace(const Setting& setting, std::vector<Cutter>& stages) {
  one_character_in(setting["replacement"]);
  const std::string mark = setting["replacement"].text(), scheme = prepend_scheme_in(setting);
  stages.push_back(by_word([mark, always = scheme == "always", first = scheme == "first"](
                               const AlignedText& text, Stretch word, AlignedText& result) {
    const bool has_mark = text.text(word).starts_with(' ') || text.text(word).starts_with(mark);
    if (!has_mark && (always || (first && text.origin(word).begin == 0)))
      result.append(mark, text, {word.begin, word.begin});
    for (size_t i = word.begin; i < word.end; ++i) {
      result.append(text.text()[i] == ' ' ? mark : text.text({i, i + 1}), text, {i, i + 1});
    }
  }));
  if (setting["split"].flag_or(true)) stages.push_back(splitting(literal_pattern(mark), Behavior::MergedWithNext));
}

Cutter read_splitter(const Setting& setting, const std::string& type) {
  if (type == "Whitespace") {
    return splitting(regex_pattern(fmt::format(R"([{0}]+|[^{0}\s]+)", kWordCharacters)), Behavior::Removed, true);
  }
  if (type == "WhitespaceSplit") return splitting_at(is_space, Behavior::Removed);
  if (type == "Punctuation") return splitting_at(is_punctuation, read_behavior(setting["behavior"]));
  if (type == "CharDelimiterSplit") {
    return splitting_at(
        [delimiter = one_character_in(setting["delimiter"])](char32_t found) { return found == delimiter; },
        Behavior::Removed);
  }
  if (type == "Digits") {
    return splitting_at(is_numeric,
                        setting["individual_digits"].flag_or(false) ? Behavior::Isolated : Behavior::Contiguous);
  }
  if (type != "Split") refuse_unsupported(setting, type);
  return splitting(read_pattern(setting["pattern"]), read_behavior(setting["behavior"]),
                   setting["invert"].flag_or(false));
}

}  // namespace

// A byte that prints as Latin-1 stands for itself. The others take the characters from 256 on, in order.
char32_t byte_character(unsigned char byte) {
  static constexpr std::array<char32_t, 256> kCharacters = [] {
    std::array<char32_t, 256> characters{};
    for (char32_t value = 0, spare = 256; value < 256; ++value) {
      const bool prints = (value > ' ' && value <= '~') || (value > 0xA0 && value != 0xAD);
      characters[value] = prints ? value : spare++;
    }
    return characters;
  }();
  return kCharacters[byte];
}

std::string prepend_scheme_in(const Setting& metaspace) {
  if (!metaspace["add_prefix_space"].flag_or(true)) return "never";
  std::string scheme = metaspace["prepend_scheme"].text_or("always");
  if (scheme != "always" && scheme != "first" && scheme != "never")
    refuse_unsupported(metaspace["prepend_scheme"], scheme);
  return scheme;
}

PreTokenizer read_pre_tokenizer(const Setting& setting, const TokenizerSettings& settings) {
  std::vector<Cutter> stages;
  bool needs_origins = false;
  for (const Setting& stage : stages_in(setting, "pretokenizers")) {
    const std::string type = stage["type"].text();
    if (type == "BertPreTokenizer") {
      stages.push_back(splitting_at(is_space, Behavior::Removed));
      stages.push_back(splitting_at(is_punctuation, Behavior::Isolated));
    } else if (type == "ByteLevel") {
      // Within a sequence it would put a space before each piece of a word.
      add_byte_level(stage, setting["type"].text() == type ? settings.adds_prefix_space : std::nullopt, stages);
    } else if (type == "Metaspace") {
      add_metaspace(stage, stages);
      needs_origins |= prepend_scheme_in(stage) == "first";
    } else {
      stages.push_back(read_splitter(stage, type));
    }
  }
  const auto cut = [stages = std::move(stages), setting = setting.place()](Words& words) {
    const size_t before = words.text.size();
    for (const Cutter& stage : stages) {
      stage(words);
      require_modest_growth(before, words.text.size(), setting);
    }
  };
  return {cut, needs_origins};
}

}  // namespace burnish::data
