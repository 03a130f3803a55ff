#pragma once

#include "data/tokenizer/added_tokens.h"
#include "data/tokenizer/framing.h"

namespace burnish::data {

/// A tokenizer.json, with what the files beside the model add to it. Several threads may use one at once.
class Tokenizer {
 public:
  /// `model_path` may be empty. Rejects a part that is not supported, by its name.
  Tokenizer(const std::string& path, const std::string& model_path);

  /// The ids of valid UTF-8, with no special tokens around them.
  /// It leaves out the words that lie wholly past `max_length`.
  TokenIds encode(std::string_view text, size_t max_length = SIZE_MAX) const;

  const std::string& path() const { return path_; }
  const Framing& framing() const { return framing_; }
  int32_t padding() const { return padding_; }

  /// The length that the model's authors cut texts to.
  int64_t usual_length() const { return usual_length_; }

  /// The most tokens that the model has positions for, where that is known.
  std::optional<int64_t> positions() const { return positions_; }

  /// The position of a row's first token. RoBERTa's is not zero.
  int64_t first_position() const { return first_position_; }

 private:
  Tokenizer(const Setting& file, const std::string& model_path);
  void read_model_files(const Setting& file, const std::string& model_path, const Vocabulary& added);

  std::string path_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  Subwords subwords_;
  AddedTokens in_raw_text_, in_normalized_text_;
  Framing framing_;
  int32_t padding_ = 0;
  int64_t usual_length_ = 0, first_position_ = 0;
  std::optional<int64_t> positions_;
};

}  // namespace burnish::data
