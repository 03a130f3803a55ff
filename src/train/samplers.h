#pragma once

#include "feed/queue.h"
#include "train/trainer.h"

namespace burnish::train {

/// The data of one step.
struct StepData {
  int64_t samples = 0;  // of all replicas
  StepBatches batches;  // this replica's

  /// Says where its samples hold NaN or infinity. Empty if they do not.
  std::function<std::string()> find_non_finite;
};

/// Gives a run its steps, epoch after epoch.
class Sampler {
 public:
  virtual ~Sampler() = default;

  /// Prepares the trainer for the batches to come, and gives what its step will hold.
  virtual StepMemory prepare(Trainer& trainer) = 0;

  /// A batch that is known to be sound. It may take the place of the one that a step was given.
  virtual const feed::Batch& example() = 0;

  /// Goes to where a run is after so many steps, and gives that epoch, from 1.
  virtual int64_t seek(int64_t steps) = 0;

  /// The next step's data, without moving on. Absent at the end of an epoch.
  virtual std::optional<StepData> peek() = 0;
  virtual void advance() = 0;
  virtual void next_epoch() = 0;
};

/// The samples of a data set, in an order that depends on nothing but the seed and the epoch.
class DataSampler final : public Sampler {
 public:
  /// With `couples`, a step is one batch, on the first replica. The loader must outlive it.
  DataSampler(const feed::Loader& loader, std::vector<int64_t> samples, const TrainOptions& options, bool couples,
              distributed::Group& replicas);

  int64_t samples_per_step() const { return samples_per_step_; }
  int64_t steps_per_epoch() const { return ceil_div(std::ssize(samples_), samples_per_step_); }
  int64_t steps() const { return steps_; }

  /// The samples that the run will take, sorted.
  std::vector<int64_t> visited() const;

  StepMemory prepare(Trainer& trainer) override;
  const feed::Batch& example() override;
  int64_t seek(int64_t steps) override;
  std::optional<StepData> peek() override;
  void advance() override;
  void next_epoch() override { start_epoch(augmentation_.epoch + 1, 0); }

 private:
  using BatchList = std::vector<std::vector<int64_t>>;

  void start_epoch(int64_t epoch, int64_t step);
  feed::Samples samples_of(int64_t step) const;
  BatchList own_batches(int64_t step) const;
  void require_short_batches(const Trainer& trainer) const;
  std::vector<int64_t> largest_batch(int64_t count) const;
  int64_t shape_count(int64_t count) const;

  const feed::Loader& loader_;
  distributed::Group& replicas_;
  std::vector<int64_t> samples_;
  bool shuffles_;
  int64_t samples_per_step_, batch_size_, steps_;
  bool shards_whole_batches_;
  feed::Augmentation augmentation_;
  int64_t step_ = 0;  // within the epoch
  BatchList current_, next_;
  feed::BatchQueue queue_;
  std::vector<int64_t> example_samples_;  // not their batch, which may be large
};

/// All the samples of some loaders, collated, as the batches of one step.
class CollatedStep {
 public:
  void add(const feed::Loader& loader, const feed::Augmentation& augmentation);
  void clear();

  StepData data() const;

 private:
  std::deque<feed::Batch> batches_;  // whose memory is used again
  size_t count_ = 0;
  int64_t samples_ = 0;
  std::vector<feed::Loader> loaders_;
};

/// Batches that the caller makes, one after another.
class GivenSampler final : public Sampler {
 public:
  using Next = std::function<std::optional<feed::Loader>()>;

  /// `first` was taken already, to fit the task to.
  GivenSampler(feed::Loader first, Next next, const TrainOptions& options);

  StepMemory prepare(Trainer& trainer) override { return trainer.prepare(example_); }
  const feed::Batch& example() override { return example_; }
  int64_t seek(int64_t /*steps*/) override { return 1; }
  std::optional<StepData> peek() override;
  void advance() override;
  void next_epoch() override { has_ended_ = false; }

 private:
  std::optional<feed::Loader> first_;
  Next next_;
  int64_t accumulate_;
  feed::Augmentation augmentation_;
  CollatedStep step_;
  bool is_filled_ = false, has_ended_ = false;
  feed::Batch example_;
};

}  // namespace burnish::train
