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
  return [rewrite](const AlignedText& text) {
    AlignedText result;
    std::string bytes;
    for_each_character(text.text(), [&](char32_t character, Stretch part) {
      bytes.clear();
      rewrite(character, bytes);
      result.append(bytes, text, part);
    });
    return result;
  };
}

Normalizer dropping(bool (*is_dropped)(char32_t)) {
  return by_character([is_dropped](char32_t character, std::string& result) {
    if (!is_dropped(character)) append_character(result, character);
  });
}

void clean_for_bert(char32_t character, std::string& result) {
  const bool is_layout = character == '\t' || character == '\n' || character == '\r';
  if (character == kReplacementCharacter || (is_control(character) && !is_layout)) return;
  append_character(result, is_space(character) ? U' ' : character);
}

void clean_for_nmt(char32_t character, std::string& result) {
  constexpr std::u32string_view kSpaces = U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
  const bool is_dropped =
      (character > 0 && character < ' ') || character == 0x7F || character == 0x8F || character == 0x9F;
  if (kSpaces.find(character) != std::u32string_view::npos)
    result += ' ';
  else if (!is_dropped)
    append_character(result, character);
}

void space_ideograph(char32_t character, std::string& result) {
  const auto holds = [&](const auto& block) { return character >= block.first && character <= block.second; };
  const bool is_ideograph = character >= kIdeographs[0].first && std::ranges::any_of(kIdeographs, holds);
  if (is_ideograph) result += ' ';
  append_character(result, character);
  if (is_ideograph) result += ' ';
}

// The text is normalised whole. Its parts are then matched with the shortest runs of characters that give them.
Normalizer normal_form(bool composed, bool compatible) {
  return [=](AlignedText text) {
    constexpr size_t kLongestRun = 256;
    const std::string whole = in_normal_form(text.text(), composed, compatible);
    if (whole == text.text()) return text;
    AlignedText result;
    Stretch run;
    for_each_character(text.has_origins() ? text.text() : "", [&](char32_t, Stretch character) {
      run.end = character.end;
      if (run.size() > kLongestRun) return;
      const std::string part = in_normal_form(text.text(run), composed, compatible);
      if (!std::string_view(whole).substr(result.size()).starts_with(part)) return;
      result.append(part, text, run);
      run.begin = run.end;
    });
    result.append(std::string_view(whole).substr(result.size()), text, {run.begin, text.size()});
    return result;
  };
}

void add_bert_stages(const Setting& setting, const TokenizerSettings& settings, std::vector<Normalizer>& stages) {
  const bool lowers = settings.lowercases.value_or(setting["lowercase"].flag_or(true));
  if (setting["clean_text"].flag_or(true)) stages.push_back(by_character(clean_for_bert));
  if (settings.splits_ideographs.value_or(setting["handle_chinese_chars"].flag_or(true))) {
    stages.push_back(by_character(space_ideograph));
  }
  if (settings.strips_accents.value_or(setting["strip_accents"].flag_or(lowers))) {
    stages.push_back(normal_form(false, false));
    stages.push_back(dropping(is_nonspacing_mark));
  }
  if (lowers) stages.push_back(by_character(append_lowercase));
}

Normalizer read_strip(const Setting& setting) {
  return [left = setting["strip_left"].flag_or(true),
          right = setting["strip_right"].flag_or(true)](const AlignedText& text) {
    const std::string_view rest = left ? without_leading_space(text.text()) : text.text();
    const size_t begin = text.size() - rest.size();
    AlignedText result;
    result.copy(text, {begin, begin + (right ? without_trailing_space(rest) : rest).size()});
    return result;
  };
}

Normalizer read_prepend(const Setting& setting) {
  return [prefix = affix_in(setting["prepend"])](const AlignedText& text) {
    AlignedText result;
    if (text.size() > 0) result.append(prefix, text, {});
    result.copy(text, text.whole());
    return result;
  };
}

Normalizer read_normalizer_stage(const Setting& setting) {
  const std::string type = setting["type"].text();
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return normal_form(type.ends_with('C'), type.starts_with("NFK"));
  }
  if (type == "Lowercase") return by_character(append_lowercase);
  if (type == "StripAccents") return dropping(is_mark);
  if (type == "Nmt") return by_character(clean_for_nmt);
  if (type == "Precompiled") return read_precompiled(setting["precompiled_charsmap"]);
  if (type == "Strip") return read_strip(setting);
  if (type == "Prepend") return read_prepend(setting);
  if (type != "Replace") refuse_unsupported(setting, type);
  return [pattern = read_pattern(setting["pattern"]), content = affix_in(setting["content"])](const AlignedText& text) {
    return replaced(text, pattern, content);
  };
}

}  // namespace

Normalizer read_normalizer(const Setting& setting, const TokenizerSettings& settings) {
  std::vector<Normalizer> stages;
  if (settings.lowercases_text) stages.push_back(by_character(append_lowercase));
  for (const Setting& stage : stages_in(setting, "normalizers")) {
    if (stage["type"].text() == "BertNormalizer")
      add_bert_stages(stage, settings, stages);
    else
      stages.push_back(read_normalizer_stage(stage));
  }
  return [stages = std::move(stages), setting = setting.place()](AlignedText text) {
    const size_t before = text.size();
    for (const Normalizer& stage : stages) {
      text = stage(std::move(text));
      require_modest_growth(before, text.size(), setting);
    }
    return text;
  };
}

}  // namespace burnish::data
