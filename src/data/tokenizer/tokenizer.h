#pragma once

#include "data/tokenizer/added_tokens.h"
#include "data/tokenizer/framing.h"
#include "data/tokenizer/tokenizer_settings.h"

namespace burnish::data {

/// A tokenizer.json, with what the files beside the model add to it. Several threads may use one at once.
class Tokenizer {
 public:
  /// `model_path` may be empty. Rejects a part that is not supported, by its name.
  Tokenizer(const std::string& path, const std::string& model_path);

  /// Reads no file but the one at `path`.
  Tokenizer(const std::string& path, const TokenizerSettings& settings);

  /// The ids of valid UTF-8, with no special tokens around them.
  /// It leaves out the words that lie wholly past `max_length`.
  TokenIds encode(std::string_view text, size_t max_length = SIZE_MAX) const;

  const std::string& path() const { return path_; }
  const Framing& framing() const { return framing_; }
  const TokenizerSettings& settings() const { return settings_; }

  /// Tells whether two files are the same tokenizer. It reads the file again.
  std::string checksum() const;

  int32_t padding() const { return static_cast<int32_t>(settings_.padding_id); }
  int64_t usual_length() const { return settings_.usual_length; }
  std::optional<int64_t> positions() const { return settings_.positions; }
  int64_t first_position() const { return settings_.first_position; }

 private:
  Tokenizer(const Setting& file, const std::string& model_path);
  Tokenizer(const Setting& file, TokenizerSettings settings);

  std::string path_;
  TokenizerSettings settings_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  Subwords subwords_;
  AddedTokens in_raw_text_, in_normalized_text_;
  Framing framing_;
};

}  // namespace burnish::data
