#pragma once

#include <functional>
#include <optional>

#include "data/table.h"
#include "feed/batch.h"

namespace burnish::feed {

/// Adds some arrays to a batch, for its `samples`. The augmentation is absent outside training.
using Collator = std::function<void(Batch& batch, const std::optional<Augmentation>& augmentation)>;

/// A data set as one model and task take it. Threads may collate at once, each into its own batch.
struct Loader {
  data::Table table;
  size_t input_count = 0;
  std::vector<std::string> target_names;

  /// They run in order, so that a target can follow what was done to its inputs.
  std::vector<Collator> collators;

  /// The arrays of numbers that are read, for the check that they hold no NaN.
  std::vector<data::Column> numbers;

  /// The most samples that the model takes at once, or zero for any number.
  int64_t most_samples = 0;

  bool is_augmented = false;

  /// False if collating is no more than copying from memory.
  bool streams = false;

  /// A sample's length in tokens. Null if all samples have one size.
  std::function<int64_t(int64_t sample)> length_of;

  /// False if padding would change a result, so that a batch may hold only samples of one length.
  bool may_pad = true;

  /// True if training pads samples to a few lengths although that moves a result a little. A sample that is collated
  /// alone, with no augmentation, is not padded, and so scores and answers take one at a time.
  bool pads_only_to_train = false;

  /// A sample's class, by which a held-out share is stratified. Null if there are none.
  std::function<int64_t(int64_t sample)> class_of;

  /// A sample's file, as the data names it. Null if samples are not files.
  data::RowText file_of;

  /// The first text of a sample that is a joined pair. Null for any other samples.
  data::RowText query_of;

  /// Rejects a sample that cannot be decoded. Null if all were checked as they were read.
  std::function<void(int64_t sample)> check;

  /// Gives the inputs as the data has them, not cut into samples. Null unless they are arrays that fit the model so.
  std::function<Arrays()> whole;

  /// What the task that made this needs again to decode its results, such as a tokenizer.
  std::shared_ptr<const void> context;

  /// The number of samples, or why the data cannot be cut into any.
  std::variant<int64_t, std::string> samples;

  /// Rejects data that cannot be cut into samples, or has none.
  int64_t size() const;

  /// Rejects a column that has not one row for each sample.
  void require_row_each(const data::Column& column) const;

  void add_target(std::string name, std::function<Array(Batch&)> make);

  void collate(Samples chosen, const std::optional<Augmentation>& augmentation, Batch& batch) const;

  /// Cuts samples into batches of at most `batch_size`. They keep their order, unless that would need padding that
  /// changes a result.
  std::vector<std::vector<int64_t>> batches_of(Samples chosen, int64_t batch_size) const;

  /// Says where one of these samples holds NaN, or with `or_infinity` that too. Empty if none does.
  std::string find_non_finite(Samples chosen, bool or_infinity) const;
};

/// Puts the samples in the order that the seed gives for this epoch, whatever order they were in.
void shuffle(std::span<int64_t> samples, uint64_t seed, uint64_t epoch);

/// Calls `work` for 0 to `count` on up to `threads` threads. These are not the step's, which may be busy meanwhile.
/// If several calls throw, the exception of the first comes out.
void on_threads(int threads, int64_t count, const std::function<void(int64_t)>& work);

}  // namespace burnish::feed
