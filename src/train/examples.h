#pragma once

#include "train/inputs.h"
#include "train/loss.h"
#include "train/step.h"

namespace burnish::train {

/// A data set made ready for one model: its inputs, its target, and the loss between that and the first output.
/// All that can be wrong with it is rejected on construction.
class Examples {
 public:
  /// `batch_size` may be zero, for all rows at once.
  Examples(const Network& network, const data::Table& table, const std::string& target_name, const LossChoice& loss,
           int64_t batch_size, const Notes& notes);

  /// The numbers of the rows in use, which are all of them at first. Their order is the caller's to change.
  std::vector<int64_t>& rows() { return rows_; }

  /// The most rows to feed at once.
  int64_t piece() const { return piece_; }

  const Loss& loss() const { return loss_; }
  const Inputs& inputs() const { return inputs_; }
  const data::Column& target() const { return labels_; }

  /// The given rows, in memory that the next call reuses.
  const Batch& gather(std::span<const int64_t> rows);

  /// The same. For a model that draws random numbers it adds a last input: a key for each row, from the seed, the step
  /// and the row's number. Any slice of the batch then has a key of its own in its first row.
  const Batch& gather_for_step(std::span<const int64_t> rows, uint64_t seed, int64_t step);

  /// Says where one of these rows holds NaN or infinity. Empty if none does.
  std::string find_non_finite(std::span<const int64_t> rows);

 private:
  Examples(const Network& network, const data::Table& table, const data::Column& target, const LossChoice& loss,
           int64_t batch_size, const Notes& notes);
  ir::Value sketch_output(const Network& network);

  data::Column labels_;  // the target, with any words as numbers
  Inputs inputs_;
  std::vector<int64_t> rows_;
  int64_t piece_;
  Batch batch_;
  Array keys_;  // absent if the model draws nothing
  Loss loss_;
  data::Feed target_;
};

/// The position of an array's first NaN or infinity.
std::optional<int64_t> first_non_finite(const Array& array);

}  // namespace burnish::train
