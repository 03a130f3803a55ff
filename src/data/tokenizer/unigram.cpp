#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

// Hugging Face's parser rounds a number's digits to a double before it divides them by a power of ten. That can move
// the last bit, which decides between spellings of equal score, such as those of a row of dashes.
double as_tokenizers_reads(double score) {
  constexpr size_t kMostExactPower = 22;
  std::string digits = fmt::to_string(score);
  const size_t point = digits.find('.');
  if (point == std::string::npos || digits.find('e') != std::string::npos) return score;
  digits.erase(point, 1);
  if (digits.size() - point > kMostExactPower) return score;
  return static_cast<double>(std::stoll(digits)) / std::pow(10.0, static_cast<double>(digits.size() - point));
}

// Takes the pieces whose scores have the largest sum, by Viterbi's algorithm.
class Unigram {
 public:
  Unigram(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary)
      : vocabulary_(std::move(vocabulary)),
        unknown_setting_(model["unk_id"].place()),
        falls_back_on_bytes_(model["byte_fallback"].flag_or(false)) {
    constexpr double kUnknownPenalty = 10;
    constexpr size_t kLongestPiece = 1024;
    std::vector<double> scores;
    for (const Setting& entry : model["vocab"].list()) scores.push_back(as_tokenizers_reads(entry.list()[1].number()));
    if (scores.empty()) model["vocab"].refuse("is empty; correct the file");
    unknown_score_ = std::ranges::min(scores) - kUnknownPenalty;
    if (model["unk_id"]) unknown_ = model["unk_id"].count();
    if (unknown_ >= std::ssize(scores)) model["unk_id"].refuse("is past the vocabulary's end; correct the file");
    for (const auto& [text, id] : *vocabulary_) {
      if (text.size() > kLongestPiece)
        refuse_unsupported(model["vocab"], fmt::format("a list with a token of more than {} bytes", kLongestPiece));
      if (!text.empty()) sorted_.push_back({text, id, scores[id]});
    }
    std::ranges::sort(sorted_, {}, &Entry::text);
  }

  void operator()(std::string_view word, std::vector<Piece>& pieces) const {
    for (const Piece& piece : best_pieces(word)) {
      const std::string_view text = word.substr(piece.part.begin, piece.part.size());
      const auto id = piece.id == unknown_ ? id_in(*vocabulary_, text) : piece.id;
      if (!id && falls_back_on_bytes_ && add_byte_tokens(*vocabulary_, text, piece.part, pieces)) continue;
      if (!id && unknown_ < 0)
        unknown_setting_.refuse(fmt::format("is missing, and the vocabulary lacks {:?}; correct the file", text));
      pieces.push_back({id.value_or(unknown_), piece.part});
    }
  }

 private:
  struct Entry {
    std::string_view text;
    int32_t id;
    double score;
  };

  // The best way to spell the word up to a place: its last piece, of which the length is 0 if there is none yet.
  struct Path {
    double score = 0;
    uint32_t length = 0;
    int32_t id = 0;
  };

  // The sorted list serves as a trie: the entries that share a prefix lie together, the shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    auto first = sorted_.begin(), last = sorted_.end();
    for (size_t depth = 0; depth < text.size() && first != last; ++depth) {
      const auto byte_at_depth = [&](const Entry& entry) { return static_cast<unsigned char>(entry.text[depth]); };
      const auto found =
          std::ranges::equal_range(first, last, static_cast<unsigned char>(text[depth]), {}, byte_at_depth);
      first = found.begin();
      last = found.end();
      if (first != last && first->text.size() == depth + 1) visit(*first++);
    }
  }

  // Unknown characters that follow each other are one piece.
  std::vector<Piece> best_pieces(std::string_view word) const {
    std::vector<Path> paths(word.size() + 1);
    for_each_character(word, [&](char32_t, Stretch character) {
      const auto offer = [&](size_t length, int32_t id, double score) {
        Path& path = paths[character.begin + length];
        score += paths[character.begin].score;
        if (path.length == 0 || score > path.score) path = {score, static_cast<uint32_t>(length), id};
      };
      bool is_known = false;
      for_each_prefix(word.substr(character.begin), [&](const Entry& entry) {
        offer(entry.text.size(), entry.id, entry.score);
        is_known |= entry.text.size() == character.size();
      });
      if (!is_known) offer(character.size(), unknown_, unknown_score_);
    });
    std::vector<Piece> pieces;
    for (size_t end = word.size(); end > 0; end -= paths[end].length) {
      const Path& path = paths[end];
      if (path.id != unknown_ || pieces.empty() || pieces.back().id != unknown_)
        pieces.push_back({path.id, {end, end}});
      pieces.back().part.begin -= path.length;
    }
    std::ranges::reverse(pieces);
    return pieces;
  }

  std::shared_ptr<const Vocabulary> vocabulary_;
  std::vector<Entry> sorted_;
  Setting unknown_setting_;
  int32_t unknown_ = -1;
  double unknown_score_ = 0;
  bool falls_back_on_bytes_;
};

}  // namespace

Subwords read_unigram(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary) {
  return Unigram(model, std::move(vocabulary));
}

}  // namespace burnish::data
