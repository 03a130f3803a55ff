#pragma once

#include <optional>
#include <unordered_map>

#include "data/settings.h"

// The stages that a text goes through, each read from its part of tokenizer.json.
namespace burnish::data {

using TokenIds = std::vector<int32_t>;
using Vocabulary = std::unordered_map<std::string, int32_t>;

using Normalizer = std::function<std::string(std::string_view)>;
Normalizer read_normalizer(const Setting& setting);

/// Cuts each word into smaller ones, none of them empty.
using PreTokenizer = std::function<std::vector<std::string>(std::vector<std::string>)>;
PreTokenizer read_pre_tokenizer(const Setting& setting);

/// Appends the ids of a word's pieces.
using Subwords = std::function<void(const std::string& word, TokenIds& ids)>;
Subwords read_word_piece(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary);
Subwords read_byte_pairs(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary);

inline std::optional<int32_t> id_in(const Vocabulary& vocabulary, const std::string& token) {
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
