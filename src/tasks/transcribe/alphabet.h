#pragma once

#include <unordered_map>

#include "tasks/job.h"

namespace burnish::tasks {

/// What each of a CTC model's scores stands for.
class Alphabet {
 public:
  /// True if the model's recipe, its metadata or a vocab.json beside it has one.
  static bool is_given(const model::Network& network);

  /// Rejects one that has not a symbol for each of the model's scores.
  static Alphabet of(const model::Network& network, int64_t scores);

  /// A blank, an unknown symbol and a space, for a model that has none yet.
  static Alphabet least();

  int64_t size() const { return std::ssize(symbols_); }
  int32_t blank() const { return blank_; }

  struct Spelling {
    data::TokenIds labels;
    std::u32string missing;

    /// Punctuation that the alphabet lacks, and that is not heard.
    std::u32string dropped;
  };

  /// In the alphabet's case, if it has only one.
  Spelling spell(std::string_view text, bool is_spoken) const;

  /// From the likeliest symbol of each frame: repeats count once, and then blanks go.
  std::string read(std::span<const int64_t> frames) const;

  struct Changed;

  /// Without the ordinary symbols that are not `used`, and with the `added` characters.
  Changed changed(const std::vector<bool>& used, const std::u32string& added) const;

  /// In the recipe, and for other tools where the old one was.
  void record(Job& job, bool is_new) const;

 private:
  Alphabet(std::vector<std::string> symbols, int32_t blank, std::string space);
  std::string text_of(int64_t label) const;

  std::vector<std::string> symbols_;  // as the model's files spell them
  int32_t blank_;
  std::string space_;                                // the symbol between words
  std::unordered_map<std::string, int32_t> labels_;  // by their text
  size_t longest_ = 1;
  bool has_upper_ = false, has_lower_ = false;
};

struct Alphabet::Changed {
  Alphabet alphabet;

  /// For each of its symbols, the label that it had before, or -1.
  std::vector<int64_t> old_labels;
};

}  // namespace burnish::tasks
