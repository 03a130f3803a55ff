#pragma once

#include "train/feature_store.h"
#include "train/loss.h"
#include "train/step.h"

namespace burnish::train {

/// A data set made ready for one model: its inputs, its target, and the loss between that and the prediction.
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

  /// The given rows, in memory that the next call reuses. For a loss on pairs, each row gives two.
  const Batch& gather(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation = {});
  const Batch& first_batch() { return gather(std::span(rows_).first(std::min<size_t>(piece_, rows_.size()))); }

  /// The same. For a model that draws random numbers it adds a last input: a key for each row, from the seed, the step
  /// and the row's number. Any slice of the batch then has a key of its own in its first row.
  const Batch& gather_for_step(std::span<const int64_t> rows, const Augmentation& augmentation, int64_t step);

  /// Says which rows come next, so that they can be decoded meanwhile.
  void expect(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation = {});

  /// False if a row's inputs change from one time to the next, or its target is made from them.
  bool can_use_features() const { return !inputs_.are_augmented() && loss_.source() == Source::Data && !keys_; }

  /// From now on batches hold the backbone's features, or with none, the inputs again. False if they cannot be stored.
  bool use_features(const Backbone* backbone);

  /// A file that fixes its batch may not take the short one that ends a step or an epoch. This finds that out early.
  void require_short_pieces(const Network& network, int64_t rows_per_step);

  /// Says where one of these rows holds NaN or infinity. Empty if none does.
  std::string find_non_finite(std::span<const int64_t> rows);

 private:
  Examples(const Network& network, const data::Table& table, const data::Column* target, const LossChoice& loss,
           int64_t batch_size, const Notes& notes);
  ir::Value sketch_output(const Network& network, Source source);

  std::optional<data::Column> labels_;  // the target, with any words as numbers
  Inputs inputs_;
  std::vector<int64_t> rows_;
  int64_t piece_;
  Batch batch_;
  Array keys_;  // absent if the model draws nothing
  Loss loss_;
  std::optional<data::Feed> target_;
  std::shared_ptr<FeatureStore> features_;
};

/// The position of an array's first NaN or infinity.
std::optional<int64_t> first_non_finite(const Array& array);

}  // namespace burnish::train
