#pragma once

#include <span>

#include "burnish/training.h"
#include "data/feed.h"
#include "train/network.h"

namespace burnish::train {

inline void note(const Notes& notes, const std::string& text) {
  if (notes) notes(text);
}

/// "float32[batch,3,224,224]".
std::string declared_type(const importer::Port& port);

/// "'x', 'mask'".
std::string names_of(const std::vector<importer::Port>& ports);

/// A column as the port takes it. Rejects a wrong shape; with `any_rows`, the first axis may have any length.
data::Feed feed_for(const importer::Port& port, const data::Column& column, bool any_rows);

/// The array to predict: the one named, else one with a usual name, else the only one that is not an input.
/// Null if no name is given and none of these exists.
const data::Column* find_target(const importer::ModelFile& file, const data::Table& table, const std::string& name);

/// Decides how each row is augmented, together with the row's number.
struct Augmentation {
  uint64_t seed = 0;
  int64_t epoch = 0;
};

/// A data set's arrays, matched to a model's inputs.
class Inputs {
 public:
  /// `target`, which may be null, is never taken as an input. Two columns of text are joined into one sequence, unless
  /// `texts_apart`.
  Inputs(const Network& network, const data::Table& table, const data::Column* target, const Notes& notes,
         bool texts_apart = false);

  /// Rejects arrays that cannot be cut into batches: unequal row counts, scalars, or no rows.
  int64_t rows() const;

  /// How many rows to feed at once, given the number wanted, or zero for all. A batch that the file fixes wins.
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

  const std::vector<data::Feed>& feeds() const { return feeds_; }

 private:
  void require_named_rows_to_agree(const std::vector<importer::Port>& ports) const;

  std::string source_;
  std::vector<data::Feed> feeds_;
  int64_t fixed_batch_;
  bool fit_whole_ = true;
};

/// Calls `visit` with each run of at most `size` rows.
template <class Visit>
void for_each_piece(std::span<const int64_t> rows, int64_t size, Visit&& visit) {
  for (size_t first = 0; first < rows.size(); first += size) {
    visit(rows.subspan(first, std::min<size_t>(size, rows.size() - first)));
  }
}

}  // namespace burnish::train
