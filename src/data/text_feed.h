#pragma once

#include "data/feed.h"
#include "data/tokenizer/framing.h"

namespace burnish::data {

/// A batch of token sequences. Each array is [rows, length].
struct Tokens {
  Array ids, types;  // int64
  Array real;        // float32: 1 for a token, and 0 for padding
};

/// What a model asks of its texts.
struct TextLayout {
  int64_t fixed_length = 0;  // zero if it is free
  bool has_mask = false;     // so that more padding changes no result
  bool keeps_pairs_apart = false;
};

/// The texts of a table, tokenized a batch at a time and padded on the right.
class TextFeed {
 public:
  /// `columns` are one corpus, or one or two columns of text. Rejects any others.
  TextFeed(const Table& table, const std::vector<const Column*>& columns, const TextLayout& layout);

  /// A name, a place and the number of rows.
  Column origin() const;

  /// True if each row gives two sequences, one after the other.
  bool gives_pairs() const { return layout_.keeps_pairs_apart && columns_.size() == 2; }
  const Tokenizer& tokenizer() const { return *tokenizer_; }

  /// For a note.
  std::string describe() const;

  /// The given rows, in memory that the next call reuses.
  Tokens gather(std::span<const int64_t> rows);

 private:
  bool is_corpus() const { return columns_[0].is_corpus; }
  int64_t added_tokens() const;
  int64_t settled_length(int64_t asked) const;
  void add_sequences(int64_t row, std::vector<Sequence>& sequences) const;
  int64_t padded_length(const std::vector<Sequence>& sequences) const;

  std::vector<Column> columns_;
  TextLayout layout_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  int64_t max_length_ = 0;
  Room ids_, types_, real_;
};

}  // namespace burnish::data
