#pragma once

#include "core/locks.h"
#include "tasks/seq2seq/encoder_decoder.h"

namespace burnish::tasks {

/// Characters that a model cannot write, and where the first of them is. Threads may add at once.
class MissingCharacters {
 public:
  void add(char32_t character, int64_t row);
  bool empty() const { return first_rows_.empty(); }

  /// "\"{\" (line 3), \"<\" (line 9) and 2 more".
  std::string listed(const data::Column& column) const;

 private:
  Mutex mutex_;
  std::map<char32_t, int64_t> first_rows_;
};

/// Gives a row's sequence from the tokens of its text. An empty one leaves the row out of the loss.
using FrameTarget = std::function<data::TokenIds(int64_t row, const data::TokenIds& text)>;

/// A sequence for each row of a column. Rejects one that is too long for the decoder; and to train, characters that do
/// not survive the tokenizer, since the model could never write them. `lead` goes before a text that is not empty.
feed::Sequences read_target_texts(const data::Column& column, const EncoderDecoder& model, const FrameTarget& frame,
                                  Purpose purpose, const feed::Request& request, const std::string& lead = {});

}  // namespace burnish::tasks
