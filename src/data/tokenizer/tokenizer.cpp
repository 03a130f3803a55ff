#include "data/tokenizer/tokenizer.h"

#include <algorithm>

#include "core/errors.h"
#include "data/tokenizer/checksum.h"

namespace burnish::data {
namespace {

// Older files leave the type out.
std::string type_of(const Setting& model) {
  if (model["type"]) return model["type"].text();
  if (model["merges"]) return "BPE";
  if (model["max_input_chars_per_word"]) return "WordPiece";
  return model["unk_token"] ? "WordLevel" : "Unigram";
}

Setting read_file(const std::string& path) {
  const Setting file = Setting::read(path);
  if (!file["model"]["vocab"]) reject("{}: it has no vocabulary; give the model's tokenizer.json", path);
  const std::string type = type_of(file["model"]);
  if (type != "BPE" && type != "WordPiece") refuse_unsupported(file["model"], type);
  return file;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& path, const std::string& model_path) : Tokenizer(read_file(path), model_path) {}

Tokenizer::Tokenizer(const std::string& path, const TokenizerSettings& settings)
    : Tokenizer(read_file(path), settings) {}

Tokenizer::Tokenizer(const Setting& file, const std::string& model_path)
    : Tokenizer(file, read_tokenizer_settings(file, model_path)) {}

Tokenizer::Tokenizer(const Setting& file, TokenizerSettings settings)
    : path_(file.file()),
      settings_(std::move(settings)),
      normalizer_(read_normalizer(file["normalizer"])),
      pre_tokenizer_(read_pre_tokenizer(file["pre_tokenizer"])),
      framing_(file, settings_.truncates_left) {
  const Setting model = file["model"];
  const auto vocabulary = std::make_shared<Vocabulary>();
  model["vocab"].for_each_key([&](const std::string& token, const Setting& id) { (*vocabulary)[token] = id.count(); });
  subwords_ = type_of(model) == "BPE" ? read_byte_pairs(model, vocabulary) : read_word_piece(model, vocabulary);

  for (const Setting& token : file["added_tokens"].list()) {
    const std::string content = token["content"].text();
    const int32_t id = id_in(*vocabulary, content).value_or(token["id"].count());
    const bool is_normalized = token["normalized"].flag_or(false);
    (is_normalized ? in_normalized_text_ : in_raw_text_).add(is_normalized ? normalizer_(content) : content, id, token);
  }
}

std::string Tokenizer::checksum() const { return tokenizer_checksum(Setting::read(path_)); }

// What is left decides which of two long texts counts as the longer when a pair is cut, as in Hugging Face's.
TokenIds Tokenizer::encode(std::string_view text, size_t max_length) const {
  TokenIds ids;
  std::vector<size_t> starts;  // of the words
  std::optional<size_t> end;
  const auto add_words = [&](std::string_view plain) {
    for (const std::string& word : pre_tokenizer_({std::string(plain)})) {
      if (end) return;
      starts.push_back(ids.size());
      subwords_(word, ids);
      if (ids.size() >= max_length && !framing_.keeps_ends()) end = ids.size();
    }
  };
  in_raw_text_.encode(text, ids,
                      [&](std::string_view raw) { in_normalized_text_.encode(normalizer_(raw), ids, add_words); });
  if (end) ids.resize(*end);
  if (!framing_.keeps_ends() || ids.size() < max_length) return ids;
  const auto too_late = std::ranges::upper_bound(starts, ids.size() - max_length);
  return {ids.begin() + static_cast<int64_t>(too_late == starts.begin() ? 0 : too_late[-1]), ids.end()};
}

}  // namespace burnish::data
