#pragma once

#include "data/tokenizer/stages.h"

namespace burnish::data {

/// A row as a model takes it, before padding.
struct Sequence {
  TokenIds ids, types;
};

/// Cuts the tokens of one text, or of a pair, to a length, and puts the special tokens around them.
class Framing {
 public:
  /// `file` is the whole of tokenizer.json.
  Framing(const Setting& file, bool keeps_ends);

  /// How many tokens it adds to one text or to two.
  int64_t added_to(size_t texts) const;

  /// How many of those come before a single text.
  int64_t added_before() const;

  /// True if it is the start of a long text that is cut off.
  bool keeps_ends() const { return keeps_ends_; }

  /// `max_length` exceeds `added_to(texts.size())`.
  Sequence frame(std::vector<TokenIds> texts, int64_t max_length) const;

 private:
  struct Part {
    std::optional<size_t> text;  // which of the two; absent for special tokens
    int32_t type = 0;
    TokenIds special;
  };
  using Template = std::vector<Part>;

  void read_processor(const Setting& setting);
  static Template read_template(const Setting& parts, const Setting& special_tokens);
  void truncate(std::vector<TokenIds>& texts, int64_t room) const;

  Template single_{{0, 0}}, pair_{{0, 0}, {1, 1}};
  std::optional<size_t> cut_first_;  // the text of a pair that gives way; absent for the longer
  bool keeps_ends_;
};

}  // namespace burnish::data
