#pragma once

#include <span>

#include "data/tokenizer/added_tokens.h"
#include "data/tokenizer/decoder.h"
#include "data/tokenizer/framing.h"

namespace burnish::data {

/// A text's tokens, with no special ones around them.
struct Encoding {
  TokenIds ids;

  /// The bytes that each stands for, in the text or in its word. They are whole characters, so the tokens that spell
  /// one character share it. A token's leading space is among them.
  std::vector<Stretch> offsets;

  /// The word that each is part of, from 0.
  std::vector<int64_t> words;
};

/// A tokenizer.json, with what the files beside the model add to it. Several threads may use one at once.
/// The texts that it takes are valid UTF-8.
class Tokenizer {
 public:
  /// `model_path` may be empty. Rejects a part that is not supported, by its name.
  Tokenizer(const std::string& path, const std::string& model_path);

  /// Reads no file but the one at `path`.
  Tokenizer(const std::string& path, const TokenizerSettings& settings);

  /// With no special tokens around them. It leaves out the words that lie wholly past `max_length`.
  TokenIds encode(std::string_view text, size_t max_length = SIZE_MAX) const;

  Encoding encode_with_offsets(std::string_view text) const;

  /// For a text that is split already. Every word gets a token: the unknown one, if it is all dropped as a lone accent
  /// is. A byte-level tokenizer spells a word as in running text only with the setting `adds_prefix_space`.
  Encoding encode_words(std::span<const std::string> words) const;

  /// Ids that it does not know give no text.
  std::string decode(std::span<const int32_t> ids, bool skips_special = true) const;

  /// Decodes ids as they come. The tokenizer must outlive it.
  class Stream {
   public:
    /// The text that is settled by now, in whole characters. With what `finish` gives, it adds up to that of `decode`.
    std::string add(int32_t id);
    std::string finish() { return decoder_.finish(); }

   private:
    friend Tokenizer;
    Stream(const Tokenizer& tokenizer, bool skips_special)
        : tokenizer_(&tokenizer), decoder_(tokenizer.decoder_), skips_special_(skips_special) {}

    const Tokenizer* tokenizer_;
    Decoder decoder_;
    bool skips_special_;
  };
  Stream stream(bool skips_special = true) const { return {*this, skips_special}; }

  /// Of a token as the vocabulary spells it, or an added one.
  std::optional<int32_t> id_of(std::string_view token) const;
  std::optional<int32_t> unknown_id() const { return unknown_; }
  bool is_special(int32_t id) const;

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
  void read_added_tokens(const Setting& tokens);

  /// Calls `visit(pieces, is_added)` for each word or added token until it gives false. With `keeps_origins`, the parts
  /// of the pieces are in `text`.
  using WordVisitor = std::function<bool(std::span<const Piece>, bool)>;
  void for_each_word(std::string_view text, bool keeps_origins, const WordVisitor& visit) const;

  std::optional<std::string_view> token_of(int32_t id) const;

  std::string path_;
  TokenizerSettings settings_;
  std::shared_ptr<const Vocabulary> vocabulary_;
  std::vector<const Vocabulary::value_type*> by_id_;
  Vocabulary added_ids_;
  std::unordered_map<int32_t, std::string> added_texts_;
  TokenIds special_ids_;  // sorted
  std::optional<int32_t> unknown_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  Subwords subwords_;
  AddedTokens in_raw_text_, in_normalized_text_;
  Framing framing_;
  Decoder decoder_;
};

}  // namespace burnish::data
