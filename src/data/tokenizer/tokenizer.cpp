#include "data/tokenizer/tokenizer.h"

#include <algorithm>

#include "core/errors.h"
#include "data/tokenizer/checksum.h"

namespace burnish::data {
namespace {

// Older files leave the type out.
std::string model_type_of(const Setting& model) {
  if (model["type"]) return model["type"].text();
  if (model["merges"]) return "BPE";
  if (model["max_input_chars_per_word"]) return "WordPiece";
  return model["unk_token"] ? "WordLevel" : "Unigram";
}

Setting read_tokenizer_json(const std::string& path) {
  Setting file = Setting::read(path);
  if (!file["model"]["vocab"]) reject("{}: it has no vocabulary; give the model's tokenizer.json", path);
  return file;
}

std::shared_ptr<const Vocabulary> read_vocabulary(const Setting& model) {
  const auto vocabulary = std::make_shared<Vocabulary>();
  if (model_type_of(model) != "Unigram") {
    model["vocab"].for_each_key(
        [&](const std::string& token, const Setting& id) { (*vocabulary)[token] = id.count(); });
    return vocabulary;
  }
  int32_t id = 0;
  for (const Setting& entry : model["vocab"].list()) {
    const std::vector<Setting> fields = entry.list();
    if (fields.size() != 2) entry.refuse("must be a token and its score; correct the file");
    (*vocabulary)[fields[0].text()] = id++;
  }
  return vocabulary;
}

Subwords read_subwords(const Setting& model, const std::shared_ptr<const Vocabulary>& vocabulary) {
  const std::string type = model_type_of(model);
  if (type == "BPE") return read_byte_pairs(model, vocabulary);
  if (type == "WordPiece") return read_word_piece(model, vocabulary);
  if (type == "Unigram") return read_unigram(model, vocabulary);
  if (type != "WordLevel") refuse_unsupported(model, type);
  return read_word_level(model, vocabulary);
}

}  // namespace

Tokenizer::Tokenizer(const std::string& path, const std::string& model_path)
    : Tokenizer(read_tokenizer_json(path), model_path) {}

Tokenizer::Tokenizer(const std::string& path, const TokenizerSettings& settings)
    : Tokenizer(read_tokenizer_json(path), settings) {}

Tokenizer::Tokenizer(const Setting& file, const std::string& model_path)
    : Tokenizer(file, read_tokenizer_settings(file, model_path)) {}

Tokenizer::Tokenizer(const Setting& file, TokenizerSettings settings)
    : path_(file.file()),
      settings_(std::move(settings)),
      vocabulary_(read_vocabulary(file["model"])),
      normalizer_(read_normalizer(file["normalizer"], settings_)),
      pre_tokenizer_(read_pre_tokenizer(file["pre_tokenizer"], settings_)),
      subwords_(read_subwords(file["model"], vocabulary_)),
      framing_(file, settings_.truncates_left),
      decoder_(file["decoder"]) {
  for (const auto& entry : *vocabulary_) by_id_.push_back(&entry);
  std::ranges::sort(by_id_, {}, &Vocabulary::value_type::second);
  read_added_tokens(file["added_tokens"]);
  const Setting model = file["model"];
  if (model["unk_id"]) unknown_ = model["unk_id"].count();
  if (model["unk_token"]) unknown_ = id_of(model["unk_token"].text());
}

void Tokenizer::read_added_tokens(const Setting& tokens) {
  for (const Setting& token : tokens.list()) {
    std::string content = token["content"].text();
    const int32_t id = added_ids_[content] = id_in(*vocabulary_, content).value_or(token["id"].count());
    if (token["special"].flag_or(false)) special_ids_.push_back(id);
    const bool is_normalized = token["normalized"].flag_or(false);
    if (is_normalized) content = normalizer_(AlignedText(content, {0, content.size()}, false)).text();
    added_texts_[id] = content;
    (is_normalized ? in_normalized_text_ : in_raw_text_).add(content, id, token);
  }
  std::ranges::sort(special_ids_);
}

std::string Tokenizer::checksum() const { return tokenizer_checksum(Setting::read(path_)); }

void Tokenizer::for_each_word(std::string_view text, bool keeps_origins, const WordVisitor& visit) const {
  bool goes_on = true;
  std::vector<Piece> pieces;
  const auto visit_added = [&](const Piece& token) { goes_on = goes_on && visit({&token, 1}, true); };
  const auto visit_words = [&](const AlignedText& normalized, Stretch part) {
    if (!goes_on) return;
    Words words{{}, {{0, part.size()}}};
    words.text.copy(normalized, part);
    pre_tokenizer_.cut(words);
    for (size_t i = 0; i < words.parts.size() && goes_on; ++i) {
      const Stretch word = words.parts[i];
      pieces.clear();
      subwords_(words.text.text(word), pieces);
      for (Piece& piece : pieces) {
        if (keeps_origins) piece.part = words.text.origin({word.begin + piece.part.begin, word.begin + piece.part.end});
      }
      goes_on = visit(pieces, false);
    }
  };
  in_raw_text_.split(text, visit_added, [&](Stretch raw) {
    if (!goes_on) return;
    const AlignedText normalized = normalizer_(AlignedText(text, raw, keeps_origins || pre_tokenizer_.needs_origins));
    in_normalized_text_.split(
        normalized.text(),
        [&](const Piece& token) {
          visit_added({token.id, keeps_origins ? normalized.origin(token.part) : token.part});
        },
        [&](Stretch plain) { visit_words(normalized, plain); });
  });
}

// What is left decides which of two long texts counts as the longer when a pair is cut, as in Hugging Face's.
TokenIds Tokenizer::encode(std::string_view text, size_t max_length) const {
  TokenIds ids;
  std::vector<size_t> starts;  // of the words
  for_each_word(text, false, [&](std::span<const Piece> pieces, bool is_added) {
    if (!is_added && framing_.keeps_ends()) starts.push_back(ids.size());
    for (const Piece& piece : pieces) ids.push_back(piece.id);
    return is_added || ids.size() < max_length || framing_.keeps_ends();
  });
  if (!framing_.keeps_ends() || ids.size() < max_length) return ids;
  const auto too_late = std::ranges::upper_bound(starts, ids.size() - max_length);
  return {ids.begin() + static_cast<int64_t>(too_late == starts.begin() ? 0 : too_late[-1]), ids.end()};
}

Encoding Tokenizer::encode_with_offsets(std::string_view text) const {
  Encoding encoding;
  int64_t word = 0;
  for_each_word(text, true, [&](std::span<const Piece> pieces, bool) {
    for (const Piece& piece : pieces) {
      encoding.ids.push_back(piece.id);
      encoding.offsets.push_back(piece.part);
    }
    encoding.words.resize(encoding.ids.size(), word++);
    return true;
  });
  return encoding;
}

Encoding Tokenizer::encode_words(std::span<const std::string> words) const {
  Encoding all;
  for (int64_t i = 0; i < std::ssize(words); ++i) {
    Encoding word = encode_with_offsets(words[i]);
    if (word.ids.empty())
      word = {{unknown_.value_or(static_cast<int32_t>(settings_.padding_id))}, {{0, words[i].size()}}};
    all.ids.insert(all.ids.end(), word.ids.begin(), word.ids.end());
    all.offsets.insert(all.offsets.end(), word.offsets.begin(), word.offsets.end());
    all.words.resize(all.ids.size(), i);
  }
  return all;
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool skips_special) const {
  Stream tokens = stream(skips_special);
  std::string text;
  for (const int32_t id : ids) text += tokens.add(id);
  return text + tokens.finish();
}

std::string Tokenizer::Stream::add(int32_t id) {
  const auto token = tokenizer_->token_of(id);
  return !token || (skips_special_ && tokenizer_->is_special(id)) ? "" : decoder_.add(std::string(*token));
}

std::optional<int32_t> Tokenizer::id_of(std::string_view token) const {
  const auto added = id_in(added_ids_, token);
  return added ? added : id_in(*vocabulary_, token);
}

bool Tokenizer::is_special(int32_t id) const { return std::ranges::binary_search(special_ids_, id); }

std::optional<std::string_view> Tokenizer::token_of(int32_t id) const {
  if (const auto added = added_texts_.find(id); added != added_texts_.end()) return added->second;
  const auto found = std::ranges::lower_bound(by_id_, id, {}, &Vocabulary::value_type::second);
  if (found == by_id_.end() || (*found)->second != id) return std::nullopt;
  return (*found)->first;
}

}  // namespace burnish::data
