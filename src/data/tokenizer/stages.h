#pragma once

#include <optional>
#include <unordered_map>

#include "data/tokenizer/aligned_text.h"
#include "data/tokenizer/tokenizer_settings.h"

// The stages that a text goes through, each read from its part of tokenizer.json.
namespace burnish::data {

using TokenIds = std::vector<int32_t>;

struct TokenHash {
  using is_transparent = void;
  size_t operator()(std::string_view token) const { return std::hash<std::string_view>()(token); }
};
using Vocabulary = std::unordered_map<std::string, int32_t, TokenHash, std::equal_to<>>;

using Normalizer = std::function<AlignedText(AlignedText)>;
Normalizer read_normalizer(const Setting& setting, const TokenizerSettings& settings);

/// SentencePiece's table of replacements.
Normalizer read_precompiled(const Setting& setting);

/// A text, and the words that it has been cut into so far. None of them is empty.
struct Words {
  AlignedText text;
  std::vector<Stretch> parts;
};

struct PreTokenizer {
  std::function<void(Words&)> cut;
  bool needs_origins = false;
};
PreTokenizer read_pre_tokenizer(const Setting& setting, const TokenizerSettings& settings);

/// The printable character that a byte-level tokenizer spells each byte with.
char32_t byte_character(unsigned char byte);

/// Where Metaspace puts a mark for a space that is not there: "always", "first" or "never".
std::string prepend_scheme_in(const Setting& metaspace);

/// A token, and the part of its word that it spells.
struct Piece {
  int32_t id;
  Stretch part;
};

/// Appends a word's pieces.
using Subwords = std::function<void(std::string_view word, std::vector<Piece>& pieces)>;
Subwords read_word_piece(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary);
Subwords read_byte_pairs(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary);
Subwords read_unigram(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary);
Subwords read_word_level(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary);

/// Appends tokens such as <0x0A> for the bytes, each with `part`. If the vocabulary lacks one, it appends none.
bool add_byte_tokens(const Vocabulary& vocabulary, std::string_view bytes, Stretch part, std::vector<Piece>& pieces);

inline std::optional<int32_t> id_in(const Vocabulary& vocabulary, std::string_view token) {
  const auto found = vocabulary.find(token);
  return found == vocabulary.end() ? std::nullopt : std::optional(found->second);
}

/// The stages that `setting` stands for: itself, or for a Sequence those in its list `key`. None if it is absent.
std::vector<Setting> stages_in(const Setting& setting, const std::string& key);

/// Rejects the stages in `setting` if they have made `before` bytes into far more. Each could multiply them.
void require_modest_growth(size_t before, size_t after, const Setting& setting);

/// A text that is added to each word or character, and so must be short.
std::string affix_in(const Setting& setting, const std::optional<std::string>& otherwise = {});

/// The id of a token that `setting` relies on. Rejects one that the vocabulary lacks.
int32_t required_id(const Vocabulary& vocabulary, const std::string& token, const Setting& setting);

[[noreturn]] void refuse_unsupported(const Setting& setting, std::string_view kind);

}  // namespace burnish::data
