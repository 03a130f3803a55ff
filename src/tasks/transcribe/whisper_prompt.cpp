#include "tasks/transcribe/whisper_prompt.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/errors.h"

namespace burnish::tasks {
namespace {

// "<|de|>" -> "de"
std::string without_brackets(const std::string& token) {
  return token.size() > 4 && token.starts_with("<|") ? token.substr(2, token.size() - 4) : token;
}

}  // namespace

std::optional<WhisperPrompt> WhisperPrompt::of(const model::Network& network, const EncoderDecoder& model) {
  constexpr int32_t kEndInEnglishModels = 50256;
  const data::Tokenizer& tokenizer = model.tokenizer();
  const auto no_timestamps = tokenizer.id_of("<|notimestamps|>"), transcribe = tokenizer.id_of("<|transcribe|>");
  if (!no_timestamps) return std::nullopt;
  WhisperPrompt prompt;
  prompt.start_ = model.start_id();
  prompt.no_timestamps_ = *no_timestamps;
  if (!transcribe || !generation_setting(network, "is_multilingual").flag_or(model.end_ids()[0] != kEndInEnglishModels))
    return prompt;
  prompt.transcribe_ = *transcribe;
  if (const data::Setting listed = generation_setting(network, "lang_to_id")) {
    listed.for_each_key([&](const std::string& token, const data::Setting& id) {
      prompt.languages_[without_brackets(token)] = id.count();
    });
  } else {
    // They lie between the start token and the tasks.
    for (int32_t id = prompt.start_ + 1;
         id < std::min(*transcribe, tokenizer.id_of("<|translate|>").value_or(*transcribe)); ++id)
      prompt.languages_[without_brackets(tokenizer.decode({&id, 1}, false))] = id;
  }
  const data::Setting own = generation_setting(network, "language");
  if (own.is_text() && prompt.languages_.contains(without_brackets(own.text())))
    prompt.own_language_ = without_brackets(own.text());
  return prompt;
}

void WhisperPrompt::require_language(const std::string& code) const {
  if (is_multilingual() ? languages_.contains(code) : code == "en") return;
  if (!is_multilingual()) reject("this model knows only English, and not {:?}; use a multilingual one", code);
  reject("the model has no language {:?}; choose from {}", code, fmt::join(std::views::keys(languages_), ", "));
}

data::TokenIds WhisperPrompt::tokens(const std::string& language) const {
  if (!is_multilingual()) return {start_, no_timestamps_};
  return {start_, languages_.at(language), transcribe_, no_timestamps_};
}

std::vector<std::map<std::string, double>> WhisperPrompt::detect(model::Decoder& decoder, int64_t rows) const {
  const Array logits = decoder.next_logits(std::vector<data::TokenIds>(rows, {start_}));
  std::vector<std::map<std::string, double>> found(rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto& [code, id] : languages_) {
      if (id >= logits.shape()[1])
        reject("the language {} has the token {}, which the model lacks; export it again", code, id);
      found[row][code] = logits.data<float>()[row * logits.shape()[1] + id];
    }
    const auto shares = std::views::values(found[row]);
    const double largest = std::ranges::max(shares);
    double total = 0;
    for (double& share : shares) total += share = std::exp(share - largest);
    for (double& share : shares) share /= total;
  }
  return found;
}

std::string likeliest_language(const std::map<std::string, double>& probabilities) {
  return std::ranges::max_element(probabilities, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace burnish::tasks
