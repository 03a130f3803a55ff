#include <algorithm>
#include <array>

#include "data/tokenizer/pattern.h"
#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

// The blocks of ideographs that BERT takes as words by themselves.
constexpr auto kIdeographs = std::to_array<std::pair<char32_t, char32_t>>({{0x3400, 0x4DBF},
                                                                           {0x4E00, 0x9FFF},
                                                                           {0xF900, 0xFAFF},
                                                                           {0x20000, 0x2A6DF},
                                                                           {0x2A700, 0x2B81F},
                                                                           {0x2B920, 0x2CEAF},
                                                                           {0x2F800, 0x2FA1F}});

// `rewrite(character, result)` appends what stands for each character.
template <class Rewrite>
Normalizer by_character(Rewrite rewrite) {
  return [rewrite](std::string_view text) {
    std::string result;
    while (!text.empty()) rewrite(take_character(text), result);
    return result;
  };
}

Normalizer dropping(bool (*is_dropped)(char32_t)) {
  return by_character([is_dropped](char32_t character, std::string& result) {
    if (!is_dropped(character)) append_character(result, character);
  });
}

void clean(char32_t character, std::string& result) {
  constexpr char32_t kReplacement = 0xFFFD;
  const bool is_layout = character == '\t' || character == '\n' || character == '\r';
  if (character == kReplacement || (is_control(character) && !is_layout)) return;
  append_character(result, is_space(character) ? U' ' : character);
}

void space_ideograph(char32_t character, std::string& result) {
  const auto holds = [&](const auto& block) { return character >= block.first && character <= block.second; };
  const bool is_ideograph = character >= kIdeographs[0].first && std::ranges::any_of(kIdeographs, holds);
  if (is_ideograph) result += ' ';
  append_character(result, character);
  if (is_ideograph) result += ' ';
}

Normalizer normal_form(bool composed, bool compatible) {
  return [=](std::string_view text) { return in_normal_form(text, composed, compatible); };
}

Normalizer in_turn(std::vector<Normalizer> stages, const Setting& setting) {
  return [stages = std::move(stages), setting = setting.place()](std::string_view text) {
    std::string result(text);
    for (const Normalizer& stage : stages) {
      result = stage(result);
      require_modest_growth(text.size(), result.size(), setting);
    }
    return result;
  };
}

Normalizer read_bert(const Setting& setting) {
  const bool lowers = setting["lowercase"].flag_or(true);
  std::vector<Normalizer> stages;
  if (setting["clean_text"].flag_or(true)) stages.push_back(by_character(clean));
  if (setting["handle_chinese_chars"].flag_or(true)) stages.push_back(by_character(space_ideograph));
  if (setting["strip_accents"].flag_or(lowers)) {
    stages.push_back(normal_form(false, false));
    stages.push_back(dropping(is_nonspacing_mark));
  }
  if (lowers) stages.emplace_back(lowercased);
  return in_turn(std::move(stages), setting);
}

Normalizer read_strip(const Setting& setting) {
  return [left = setting["strip_left"].flag_or(true),
          right = setting["strip_right"].flag_or(true)](std::string_view text) {
    if (left) text = without_leading_space(text);
    return std::string(right ? without_trailing_space(text) : text);
  };
}

Normalizer read_replace(const Setting& setting) {
  return [pattern = read_pattern(setting["pattern"]), content = affix_in(setting["content"])](std::string_view text) {
    std::string result;
    size_t done = 0;
    for (const Stretch& match : pattern(text)) {
      result.append(text.substr(done, match.begin - done)).append(content);
      done = match.end;
    }
    return result.append(text.substr(done));
  };
}

Normalizer read_stage(const Setting& setting) {
  const std::string type = setting["type"].text();
  if (type == "BertNormalizer") return read_bert(setting);
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return normal_form(type.ends_with('C'), type.starts_with("NFK"));
  }
  if (type == "Lowercase") return lowercased;
  if (type == "StripAccents") return dropping(is_mark);
  if (type == "Strip") return read_strip(setting);
  if (type == "Replace") return read_replace(setting);
  if (type == "Prepend") {
    return [prefix = affix_in(setting["prepend"])](std::string_view text) {
      return text.empty() ? "" : prefix + std::string(text);
    };
  }
  refuse_unsupported(setting, type);
}

}  // namespace

Normalizer read_normalizer(const Setting& setting) {
  std::vector<Normalizer> stages;
  for (const Setting& stage : stages_in(setting, "normalizers")) stages.push_back(read_stage(stage));
  return in_turn(std::move(stages), setting);
}

}  // namespace burnish::data
