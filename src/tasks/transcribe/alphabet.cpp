#include "tasks/transcribe/alphabet.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "core/errors.h"
#include "data/tokenizer/unicode.h"
#include "model/folder.h"
#include "tasks/transcribe/error_rates.h"

namespace burnish::tasks {
namespace {

// PaddleOCR's list has a symbol on each line. The blank comes before it, and a space after.
constexpr const char* kCharacterKey = "character";
constexpr const char* kAlphabetSetting = "alphabet";

// Such as <unk> and [PAD].
bool is_special_symbol(const std::string& symbol) {
  return symbol.size() > 2 &&
         ((symbol.front() == '<' && symbol.back() == '>') || (symbol.front() == '[' && symbol.back() == ']'));
}

std::string in_case(std::string_view text, void (*append)(char32_t, std::string&)) {
  std::string changed;
  while (!text.empty()) append(data::take_character(text), changed);
  return changed;
}

data::Setting recorded_alphabet(const model::Network& network) {
  const std::optional<Recipe> recipe = recorded_recipe(network);
  if (!recipe || !recipe->settings.contains(kAlphabetSetting)) return {};
  return data::Setting::parse(recipe->settings.at(kAlphabetSetting), network.file().name() + ", its alphabet");
}

std::vector<std::string> symbols_in_lines(const std::string& lines, int64_t scores) {
  std::vector<std::string> symbols{"<blank>"};
  for (const auto line : std::views::split(lines, '\n')) {
    symbols.emplace_back(line.begin(), line.end());
    if (symbols.back().ends_with('\r')) symbols.back().pop_back();
  }
  if (symbols.back().empty()) symbols.pop_back();
  if (std::ssize(symbols) < scores) symbols.emplace_back(" ");
  return symbols;
}

// A model often has a few scores more than its vocab.json has symbols, for special tokens that were added later.
std::vector<std::string> symbols_in_vocabulary(const data::Setting& vocabulary, int64_t scores) {
  constexpr int64_t kMostAdded = 4;
  std::map<int64_t, std::string> by_label;
  vocabulary.for_each_key(
      [&](const std::string& symbol, const data::Setting& label) { by_label[label.count()] = symbol; });
  std::vector<std::string> symbols;
  for (const auto& [label, symbol] : by_label) {
    if (label != std::ssize(symbols))
      vocabulary.refuse(fmt::format("has no symbol {}; correct the file", symbols.size()));
    symbols.push_back(symbol);
  }
  while (std::ssize(symbols) < scores && std::ssize(by_label) + kMostAdded >= scores)
    symbols.push_back(fmt::format("<unused {}>", symbols.size()));
  return symbols;
}

}  // namespace

Alphabet::Alphabet(std::vector<std::string> symbols, int32_t blank, std::string space)
    : symbols_(std::move(symbols)), blank_(blank), space_(std::move(space)) {
  for (int32_t label = 0; label < size(); ++label) {
    if (data::valid_utf8_length(symbols_[label]) < symbols_[label].size())
      reject("the model's alphabet is not UTF-8, at its symbol {}; export it again", label);
    const std::string text = text_of(label);
    if (text.empty()) continue;
    labels_.try_emplace(text, label);
    longest_ = std::max(longest_, text.size());
    has_upper_ = has_upper_ || in_case(text, data::append_lowercase) != text;
    // An alphabet of capitals may have an "ß", which has no capital of its own.
    has_lower_ = has_lower_ || (text != "ß" && in_case(text, data::append_uppercase) != text);
  }
}

bool Alphabet::is_given(const model::Network& network) {
  return network.metadata.contains(kCharacterKey) || recorded_alphabet(network) ||
         (!recorded_recipe(network) && network.file().prediction().find("hidden") == std::string::npos &&
          !data::file_beside(network.path, "vocab.json").empty());
}

Alphabet Alphabet::least() { return {{"<pad>", "<unk>", "|"}, 0, "|"}; }

Alphabet Alphabet::of(const model::Network& network, int64_t scores) {
  std::vector<std::string> symbols;
  int32_t blank = 0;
  std::string space = " ";
  if (const data::Setting recorded = recorded_alphabet(network)) {
    for (const data::Setting& symbol : recorded["symbols"].list()) symbols.push_back(symbol.text());
    blank = recorded["blank"].count();
    space = recorded["space"].text();
  } else if (network.metadata.contains(kCharacterKey)) {
    symbols = symbols_in_lines(network.metadata.at(kCharacterKey), scores);
  } else {
    const data::Setting tokenizer = data::settings_beside(network.path, "tokenizer_config.json");
    if (tokenizer["tokenizer_class"].text_or("").find("Phoneme") != std::string::npos)
      tokenizer["tokenizer_class"].refuse("writes phonemes, which is not supported; use a model of characters");
    symbols = symbols_in_vocabulary(data::settings_beside(network.path, "vocab.json"), scores);
    const data::Setting padding = data::settings_beside(network.path, "config.json")["pad_token_id"];
    const auto is_padding = [](const std::string& symbol) { return symbol == "<pad>" || symbol == "[PAD]"; };
    blank =
        padding ? padding.count() : static_cast<int32_t>(std::ranges::find_if(symbols, is_padding) - symbols.begin());
    const data::Setting delimiter = tokenizer["word_delimiter_token"];
    if (std::ranges::count(symbols, " ") == 0) space = delimiter.is_text() ? delimiter.text() : "|";
  }
  if (std::ssize(symbols) != scores || blank >= scores) {
    reject(
        "{}: it gives {} scores for each frame, and its alphabet has {}; put its own vocab.json and config.json beside "
        "it",
        network.file().name(), scores,
        std::ssize(symbols) != scores ? fmt::format("{} symbols", symbols.size()) : "no blank");
  }
  return {std::move(symbols), blank, std::move(space)};
}

std::string Alphabet::text_of(int64_t label) const {
  const std::string& symbol = symbols_[label];
  return label == blank_ ? "" : symbol == space_ ? " " : is_special_symbol(symbol) ? "" : symbol;
}

Alphabet::Spelling Alphabet::spell(std::string_view text, bool is_spoken) const {
  constexpr std::u32string_view kSilent = U".,;:!?\"'()[]…“”„‘’«»¿¡。、，！？।";
  constexpr std::u32string_view kDashes = U"-‐–—";
  std::string plain = with_plain_spaces(text);
  // In print, a letter of the other case is another symbol.
  if (is_spoken && has_upper_ != has_lower_) {
    const std::string given = std::exchange(plain, {});
    data::for_each_character(given, [&](char32_t, const data::Stretch& part) {
      const std::string letter = given.substr(part.begin, part.end - part.begin);
      plain += labels_.contains(letter) ? letter
                                        : in_case(letter, has_upper_ ? data::append_uppercase : data::append_lowercase);
    });
  }
  Spelling spelling;
  const int32_t space = labels_.contains(" ") ? labels_.at(" ") : -1;
  const auto add = [&](int32_t label) {
    if (label != space || (!spelling.labels.empty() && spelling.labels.back() != space))
      spelling.labels.push_back(label);
  };
  for (std::string_view rest = plain; !rest.empty();) {
    size_t length = std::min(longest_, rest.size());
    while (length > 0 && !labels_.contains(std::string(rest.substr(0, length)))) --length;
    if (length > 0) {
      add(labels_.at(std::string(rest.substr(0, length))));
      rest.remove_prefix(length);
      continue;
    }
    const char32_t character = data::take_character(rest);
    const bool is_dash = kDashes.find(character) != std::u32string_view::npos && space >= 0;
    if (is_spoken && character == U'’' && labels_.contains("'")) {
      add(labels_.at("'"));
    } else if (is_spoken && (is_dash || kSilent.find(character) != std::u32string_view::npos)) {
      spelling.dropped += character;
      if (is_dash) add(space);
    } else {
      spelling.missing += character;
    }
  }
  if (!spelling.labels.empty() && spelling.labels.back() == space) spelling.labels.pop_back();
  return spelling;
}

std::string Alphabet::read(std::span<const int64_t> frames) const {
  std::string text;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (i == 0 || frames[i] != frames[i - 1]) text += text_of(frames[i]);
  }
  return std::string(data::without_trailing_space(data::without_leading_space(text)));
}

Alphabet::Changed Alphabet::changed(const std::vector<bool>& used, const std::u32string& added) const {
  std::vector<std::string> symbols;
  std::vector<int64_t> old_labels;
  int32_t blank = 0;
  for (int64_t label = 0; label < size(); ++label) {
    if (!used[label] && !text_of(label).empty() && symbols_[label] != space_) continue;
    if (label == blank_) blank = static_cast<int32_t>(symbols.size());
    symbols.push_back(symbols_[label]);
    old_labels.push_back(label);
  }
  for (const char32_t character : added) {
    std::string symbol;
    data::append_character(symbol, character);
    if (symbol == space_ && symbol != " ")
      reject("the model writes {:?} for a space, so a transcript cannot hold it; replace it", space_);
    const int64_t place = std::ssize(symbols) - (symbols.back() == " " ? 1 : 0);  // PaddleOCR's space stays last
    symbols.insert(symbols.begin() + place, symbol == " " ? space_ : symbol);
    old_labels.insert(old_labels.begin() + place, -1);
  }
  return {{std::move(symbols), blank, space_}, std::move(old_labels)};
}

void Alphabet::record(Job& job, bool is_new) const {
  using Json = nlohmann::ordered_json;
  model::Network& network = job.network;
  const bool is_in_metadata = network.metadata.contains(kCharacterKey);
  if (!is_in_metadata || is_new || recorded_alphabet(network))
    job.recipe.settings[kAlphabetSetting] = Json{{"symbols", symbols_}, {"blank", blank_}, {"space", space_}}.dump();
  if (!is_new) return;
  if (is_in_metadata) {
    std::string& lines = network.metadata[kCharacterKey] = "";
    for (int64_t label = 1; label < size() - (symbols_.back() == " " ? 1 : 0); ++label)
      lines += (label == 1 ? "" : "\n") + symbols_[label];
    return;
  }
  const auto without_old_keys = [&](const char* name) {
    Json patch = Json::object();
    if (const data::Setting old = data::settings_beside(network.path, name))
      old.for_each_key([&](const std::string& key, const data::Setting&) { patch[key] = nullptr; });
    return patch;
  };
  Json vocabulary = without_old_keys("vocab.json");
  for (int64_t label = 0; label < size(); ++label) vocabulary[symbols_[label]] = label;
  network.settings_patches["vocab.json"] = vocabulary.dump();
  model::patch_settings(network, "added_tokens.json", without_old_keys("added_tokens.json").dump());
  model::patch_settings(network, "tokenizer_config.json", R"({"added_tokens_decoder":null})");
  model::patch_settings(network, "config.json", Json{{"vocab_size", size()}, {"pad_token_id", blank_}}.dump());
}

}  // namespace burnish::tasks
