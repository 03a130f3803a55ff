#pragma once

#include <span>

#include "train/input_matching.h"
#include "train/input_queue.h"

namespace burnish::train {

/// A data set's arrays, matched to a model's inputs.
class Inputs {
 public:
  /// `target`, which may be null, is never taken as an input. Two columns of text are joined into one sequence, unless
  /// `texts_apart`.
  Inputs(const Network& network, const data::Table& table, const data::Column* target, const Notes& notes,
         bool texts_apart = false);

  /// Rejects arrays that cannot be cut into batches: unequal row counts, scalars, or no rows.
  int64_t rows() const;

  /// How many rows to feed at once, given the number wanted, or zero for all, or for 32 of text or pictures.
  /// A batch that the file fixes wins.
  int64_t piece_for(int64_t wanted) const;

  /// True if the arrays can go in as they are, and the number of rows wanted at once does not say otherwise.
  bool go_whole(int64_t wanted) const;

  Arrays whole() const;

  /// Points `batch` at the given rows, in memory that the next call reuses.
  void gather(std::span<const int64_t> rows, Arrays& batch, const std::optional<Augmentation>& augmentation = {});

  /// Says what the next `gather` will probably ask for, so that decoding can run ahead. It changes no result.
  void expect(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation = {});

  /// True if a row differs from one Augmentation to another.
  bool are_augmented() const;

  /// True if `gather` gives two rows for each one asked for, one after the other: the two texts of a pair.
  bool are_pairs() const;

  /// True if the model takes token ids, whether they come from text or from an array.
  bool takes_tokens() const;

  /// For such a model, the last batch gathered, as [rows, length]: its ids as int64, and as float32 a 1 for each real
  /// token and a 0 for padding.
  const Array& token_ids() const { return queue_.current().tokens.ids; }
  const Array& real_tokens() const { return queue_.current().tokens.real; }

  /// One for each input.
  const std::vector<InputFeed>& feeds() const { return queue_.current().feeds; }

 private:
  void require_named_rows_to_agree(const std::vector<importer::Port>& ports) const;

  std::string source_;
  InputQueue queue_;
  int64_t fixed_batch_;
  bool fit_whole_;
};

/// Calls `visit` with each run of at most `size` rows.
template <class Visit>
void for_each_piece(std::span<const int64_t> rows, int64_t size, Visit&& visit) {
  for (size_t first = 0; first < rows.size(); first += size) {
    visit(rows.subspan(first, std::min<size_t>(size, rows.size() - first)));
  }
}

}  // namespace burnish::train
