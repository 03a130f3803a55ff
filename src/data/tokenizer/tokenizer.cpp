#include "data/tokenizer/tokenizer.h"

#include <algorithm>

#include "core/errors.h"

namespace burnish::data {
namespace {

constexpr int64_t kDefaultLength = 512;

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

// Files that set no limit say -1, or 1e30.
std::optional<int64_t> first_count(std::initializer_list<Setting> settings) {
  for (const Setting& setting : settings) {
    if (setting.is_number() && setting.number() >= 0 && setting.number() < 1e9) return setting.count();
  }
  return std::nullopt;
}

int32_t usual_padding(const Vocabulary& vocabulary) {
  for (const char* token : {"[PAD]", "<pad>", "<|endoftext|>"}) {
    if (const auto id = id_in(vocabulary, token)) return *id;
  }
  return 0;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& path, const std::string& model_path) : Tokenizer(read_file(path), model_path) {}

Tokenizer::Tokenizer(const Setting& file, const std::string& model_path)
    : path_(file.file()),
      normalizer_(read_normalizer(file["normalizer"])),
      pre_tokenizer_(read_pre_tokenizer(file["pre_tokenizer"])),
      framing_(file) {
  const Setting model = file["model"];
  const auto vocabulary = std::make_shared<Vocabulary>();
  model["vocab"].for_each_key([&](const std::string& token, const Setting& id) { (*vocabulary)[token] = id.count(); });
  subwords_ = type_of(model) == "BPE" ? read_byte_pairs(model, vocabulary) : read_word_piece(model, vocabulary);

  Vocabulary added;
  for (const Setting& token : file["added_tokens"].list()) {
    const std::string content = token["content"].text();
    const int32_t id = added[content] = id_in(*vocabulary, content).value_or(token["id"].count());
    const bool is_normalized = token["normalized"].flag_or(false);
    (is_normalized ? in_normalized_text_ : in_raw_text_).add(is_normalized ? normalizer_(content) : content, id, token);
  }
  read_model_files(file, model_path, added);
}

void Tokenizer::read_model_files(const Setting& file, const std::string& model_path, const Vocabulary& added) {
  const auto beside = [&](const std::string& name) {
    const Setting by_model = settings_beside(model_path, name);
    return by_model ? by_model : settings_beside(path_, name);
  };
  const Setting config = beside("config.json");
  padding_ = static_cast<int32_t>(
      first_count({config["pad_token_id"], file["padding"]["pad_id"]}).value_or(usual_padding(added)));
  const std::string family = config["model_type"].text_or("");
  if (family.ends_with("roberta") || family == "camembert" || family == "mpnet") first_position_ = padding_ + 1;

  // Models with rotary positions give the length they were trained for here too, and it serves as well.
  positions_ = first_count({config["max_position_embeddings"], config["n_positions"]});
  if (positions_) *positions_ -= first_position_;
  const auto stated =
      first_count({beside("sentence_bert_config.json")["max_seq_length"],
                   beside("tokenizer_config.json")["model_max_length"], file["truncation"]["max_length"]});
  usual_length_ = stated.value_or(positions_.value_or(kDefaultLength));
  usual_length_ = std::min(usual_length_, positions_.value_or(usual_length_));
}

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
