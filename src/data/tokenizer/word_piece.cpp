#include <algorithm>

#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

// Takes the longest known piece again and again. A word with a part that no piece matches is unknown as a whole.
struct WordPiece {
  std::shared_ptr<const Vocabulary> vocabulary;
  std::string prefix;  // of each piece but the first
  int32_t unknown;
  int64_t longest_word;  // in characters
  size_t longest_piece;  // in bytes; trying none longer keeps the time linear in a word's length

  bool add_pieces(std::string_view word, std::vector<Piece>& pieces) const {
    for (size_t done = 0; done < word.size();) {
      const size_t marked = done == 0 ? 0 : prefix.size();
      size_t end = std::min(done + longest_piece, word.size());
      while (end < word.size() && continues_character(word[end])) ++end;
      std::string piece = prefix.substr(0, marked).append(word, done, end - done);
      auto id = id_in(*vocabulary, piece);
      while (!id) {
        while (continues_character(piece.back())) piece.pop_back();
        piece.pop_back();
        if (piece.size() == marked) return false;
        id = id_in(*vocabulary, piece);
      }
      pieces.push_back({*id, {done, done + piece.size() - marked}});
      done = pieces.back().part.end;
    }
    return true;
  }

  void operator()(std::string_view word, std::vector<Piece>& pieces) const {
    const size_t before = pieces.size();
    const int64_t characters = std::ssize(word) - std::ranges::count_if(word, continues_character);
    if (characters <= longest_word && add_pieces(word, pieces)) return;
    pieces.resize(before);
    pieces.push_back({unknown, {0, word.size()}});
  }
};

}  // namespace

Subwords read_word_piece(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary) {
  const int32_t unknown = required_id(*vocabulary, model["unk_token"].text(), model["unk_token"]);
  size_t longest_piece = 1;
  for (const auto& [piece, id] : *vocabulary) longest_piece = std::max(longest_piece, piece.size());
  return WordPiece{std::move(vocabulary), affix_in(model["continuing_subword_prefix"], "##"), unknown,
                   model["max_input_chars_per_word"].count(), longest_piece};
}

Subwords read_word_level(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary) {
  const int32_t unknown = required_id(*vocabulary, model["unk_token"].text(), model["unk_token"]);
  return [vocabulary = std::move(vocabulary), unknown](std::string_view word, std::vector<Piece>& pieces) {
    pieces.push_back({id_in(*vocabulary, word).value_or(unknown), {0, word.size()}});
  };
}

}  // namespace burnish::data
