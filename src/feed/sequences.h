#pragma once

#include <functional>

#include "data/spool.h"
#include "data/tokenizer/framing.h"

namespace burnish::feed {

/// A row of tokens before padding. Its types and labels may be empty.
struct Sequence {
  data::TokenIds ids, types, labels;
};

/// All of a data set's sequences. They are spooled, so memory does not grow with the data.
class Sequences {
 public:
  class Writer {
   public:
    Writer() { ends_.add(int64_t{0}); }
    void add(const Sequence& sequence);

    /// Adds the sequences of each row in order. `make` runs on several threads at once.
    void add_rows(int64_t rows, int threads, const std::function<std::vector<Sequence>(int64_t row)>& make);

    /// Each sample is so many sequences, one after another.
    Sequences finish(int64_t per_sample = 1);

   private:
    data::Spool tokens_, ends_;
    int64_t count_ = 0;
  };

  int64_t samples() const { return count_ / per_sample_; }
  int64_t per_sample() const { return per_sample_; }
  Sequence at(int64_t position) const;

  /// Of a sample's longest sequence.
  int64_t length_of(int64_t sample) const;

 private:
  Array tokens_, ends_;
  int64_t count_ = 0, per_sample_ = 1;
};

}  // namespace burnish::feed
