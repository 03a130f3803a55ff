#include <queue>

#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

std::pair<std::string, std::string> halves_of(const Setting& merge) {
  if (merge.is_text()) {
    const std::string& both = merge.text();
    if (const size_t space = both.find(' '); space != std::string::npos) {
      return {both.substr(0, space), both.substr(space + 1)};
    }
  } else if (const std::vector<Setting> halves = merge.list(); halves.size() == 2) {
    return {halves[0].text(), halves[1].text()};
  }
  merge.refuse("must be a pair of tokens; correct the file");
}

// Starts from a word's characters, and joins neighbours in the order of the list of merges.
class BytePairs {
 public:
  BytePairs(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary)
      : vocabulary_(std::move(vocabulary)),
        prefix_(affix_in(model["continuing_subword_prefix"], "")),
        suffix_(affix_in(model["end_of_word_suffix"], "")),
        fuses_unknown_(model["fuse_unk"].flag_or(false)),
        falls_back_on_bytes_(model["byte_fallback"].flag_or(false)),
        prefers_whole_words_(model["ignore_merges"].flag_or(false)) {
    if (model["dropout"] && model["dropout"].number() != 0) refuse_unsupported(model, "BPE with dropout");
    // Some byte-level files name an unknown token that they neither hold nor need.
    if (model["unk_token"]) unknown_ = id_in(*vocabulary_, model["unk_token"].text());
    int32_t rank = 0;
    for (const Setting& merge : model["merges"].list()) {
      const auto [left, right] = halves_of(merge);
      const auto id = [&](const std::string& token) { return required_id(*vocabulary_, token, merge); };
      merges_[key_of(id(left), id(right))] = {rank++, id(left + right.substr(std::min(prefix_.size(), right.size())))};
    }
  }

  void operator()(std::string_view word, std::vector<Piece>& pieces) const {
    if (const auto whole = prefers_whole_words_ ? id_in(*vocabulary_, word) : std::nullopt) {
      return pieces.push_back({*whole, {0, word.size()}});
    }
    for (const Piece& piece : merged(characters_of(word))) {
      if (piece.id != kJoined) pieces.push_back(piece);
    }
  }

 private:
  static constexpr int32_t kJoined = -1;  // to the symbol before it

  struct Merge {
    int32_t rank, result;
  };

  static uint64_t key_of(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }

  std::vector<Piece> characters_of(std::string_view word) const {
    std::vector<Piece> pieces;
    pieces.reserve(word.size());
    bool follows_unknown = false;
    std::string token;
    for_each_character(word, [&](char32_t, Stretch part) {
      token.assign(part.begin == 0 ? std::string_view() : prefix_).append(word, part.begin, part.size());
      if (part.end == word.size()) token += suffix_;
      const auto id = id_in(*vocabulary_, token);
      if (id) pieces.push_back({*id, part});
      const bool is_unknown = !id && !(falls_back_on_bytes_ && add_byte_tokens(*vocabulary_, token, part, pieces));
      if (is_unknown && unknown_) {
        if (!fuses_unknown_ || !follows_unknown) pieces.push_back({*unknown_, part});
        pieces.back().part.end = part.end;
      }
      follows_unknown = is_unknown;
    });
    return pieces;
  }

  // A queue and a linked list keep this fast for a very long word.
  std::vector<Piece> merged(std::vector<Piece> symbols) const {
    const int64_t count = std::ssize(symbols);
    std::vector<int64_t> previous(count), next(count);
    const auto merge_at = [&](int64_t left) -> const Merge* {
      if (left < 0 || next[left] == count) return nullptr;
      const auto found = merges_.find(key_of(symbols[left].id, symbols[next[left]].id));
      return found == merges_.end() ? nullptr : &found->second;
    };
    using Candidate = std::pair<int32_t, int64_t>;  // a rank and a position
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto consider = [&](int64_t left) {
      if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
    };
    for (int64_t i = 0; i < count; ++i) {
      previous[i] = i - 1;
      next[i] = i + 1;
      consider(i);
    }
    while (!candidates.empty()) {
      const auto [rank, left] = candidates.top();
      candidates.pop();
      const Merge* merge = merge_at(left);
      if (merge == nullptr || merge->rank != rank) continue;  // an earlier merge took one of the two
      symbols[left] = {merge->result, {symbols[left].part.begin, symbols[next[left]].part.end}};
      symbols[next[left]].id = kJoined;
      next[left] = next[next[left]];
      if (next[left] < count) previous[next[left]] = left;
      consider(previous[left]);
      consider(left);
    }
    return symbols;
  }

  std::shared_ptr<const Vocabulary> vocabulary_;
  std::string prefix_, suffix_;
  bool fuses_unknown_, falls_back_on_bytes_, prefers_whole_words_;
  std::optional<int32_t> unknown_;
  std::unordered_map<uint64_t, Merge> merges_;
};

}  // namespace

Subwords read_byte_pairs(const Setting& model, std::shared_ptr<const Vocabulary> vocabulary) {
  return BytePairs(model, std::move(vocabulary));
}

}  // namespace burnish::data
