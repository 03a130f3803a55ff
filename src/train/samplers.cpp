#include "train/samplers.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/errors.h"
#include "train/step/kept_tokens.h"

namespace burnish::train {

DataSampler::DataSampler(const feed::Loader& loader, std::vector<int64_t> samples, const TrainOptions& options,
                         bool couples, distributed::Group& replicas)
    : loader_(loader),
      replicas_(replicas),
      samples_(std::move(samples)),
      shuffles_(options.shuffle),
      samples_per_step_(std::min(std::ssize(samples_), options.batch_size * options.accumulate)),
      batch_size_(couples ? samples_per_step_ : std::min(samples_per_step_, options.batch_size)),
      steps_(options.steps.value_or(options.epochs.value_or(1) * steps_per_epoch())),
      shards_whole_batches_(couples || loader.most_samples > 0),
      augmentation_{options.seed, 1, ceil_div(steps_, steps_per_epoch())},
      queue_(loader) {
  if (loader.is_augmented) augmentation_.trained = std::make_shared<const std::vector<int64_t>>(samples_);
  if (loader.most_samples > 0) batch_size_ = std::min(batch_size_, loader.most_samples);
}

std::vector<int64_t> DataSampler::visited() const {
  std::vector<int64_t> samples = samples_;
  if (steps_ < steps_per_epoch()) {
    if (shuffles_) feed::shuffle(samples, augmentation_.seed, 1);
    samples.resize(steps_ * samples_per_step_);
  }
  std::ranges::sort(samples);
  return samples;
}

// A file that fixes its batch may not take the short one that ends a step or an epoch. This finds that out early.
void DataSampler::require_short_batches(const Trainer& trainer) const {
  if (loader_.most_samples <= 1) return;
  for (const int64_t size :
       std::set{samples_per_step_ % batch_size_, std::ssize(samples_) % samples_per_step_ % batch_size_}) {
    if (size == 0) continue;
    try {
      feed::Batch batch;
      loader_.collate(std::span(samples_).first(size), {}, batch);
      trainer.measure(batch);
    } catch (const InputError&) {
      reject(
          "{0}: its batch is fixed at {1}, and it cannot take the {2} rows left over; make the batch size and the "
          "number of rows multiples of {1}, or export it with a free batch axis",
          trainer.structure().file().name(), loader_.most_samples, size);
    }
  }
}

// Every replica prepares with the same samples, so that all store their weights alike.
StepMemory DataSampler::prepare(Trainer& trainer) {
  require_short_batches(trainer);
  const int64_t count = shards_whole_batches_ ? batch_size_ : ceil_div(batch_size_, replicas_.size());
  const BatchList first = loader_.batches_of(std::span(samples_).first(count), count);
  example_samples_ = *std::ranges::max_element(first, {}, &std::vector<int64_t>::size);
  const bool accumulates = samples_per_step_ > batch_size_ || !loader_.may_pad;
  if (!loader_.length_of || steps_ == 0) return trainer.prepare(example(), accumulates);
  feed::Batch largest;
  loader_.collate(largest_batch(count), {}, largest);
  return trainer.prepare(example(), accumulates, &largest, shape_count(count));
}

// About how many shapes the batches will have, since their lengths and their numbers of tokens are rounded.
int64_t DataSampler::shape_count(int64_t count) const {
  constexpr int64_t kMostBatches = 4000, kMostPlans = 160;
  std::set<std::pair<int64_t, int64_t>> shapes;
  std::vector<int64_t> order = samples_;
  const int64_t each_epoch = std::ssize(order) / count;
  for (int64_t batch = 0; batch < std::min(kMostBatches, steps_ * ceil_div(samples_per_step_, batch_size_)); ++batch) {
    if (shuffles_ && batch % each_epoch == 0) feed::shuffle(order, augmentation_.seed, 1 + batch / each_epoch);
    int64_t longest = 0, tokens = 0;
    for (const int64_t sample : std::span(order).subspan(batch % each_epoch * count, count)) {
      longest = std::max(longest, loader_.length_of(sample));
      tokens += loader_.length_of(sample);
    }
    shapes.emplace(round_up(longest, 8), rounded_token_count(tokens));
  }
  return std::min(std::ssize(shapes), kMostPlans);
}

// The longest text needs the most memory, and may come hours into the run. It leads the first epoch's batch with the
// most tokens, so that it is in the first micro-batch.
std::vector<int64_t> DataSampler::largest_batch(int64_t count) const {
  const std::vector<int64_t> taken = visited();
  const int64_t longest = std::ranges::max(taken, {}, loader_.length_of);
  if (!loader_.may_pad) {
    const auto is_as_long = [&, length = loader_.length_of(longest)](int64_t sample) {
      return loader_.length_of(sample) == length;
    };
    return std::vector<int64_t>(std::min(count, std::ranges::count_if(taken, is_as_long)), longest);
  }
  std::vector<int64_t> order = samples_;
  if (shuffles_) feed::shuffle(order, augmentation_.seed, 1);
  auto heaviest = order.begin();
  for (int64_t first = 0, most = 0; first + count <= std::ssize(taken); first += count) {
    int64_t tokens = 0;
    for (int64_t i = first; i < first + count; ++i) tokens += loader_.length_of(order[i]);
    if (tokens > std::exchange(most, std::max(most, tokens))) heaviest = order.begin() + first;
  }
  std::vector<int64_t> batch(heaviest, heaviest + count);
  if (std::ranges::count(batch, longest) == 0) *std::ranges::min_element(batch, {}, loader_.length_of) = longest;
  std::ranges::stable_sort(batch, std::greater(), loader_.length_of);
  return batch;
}

const feed::Batch& DataSampler::example() { return queue_.get(example_samples_, augmentation_); }

int64_t DataSampler::seek(int64_t steps) {
  const int64_t epoch = std::max<int64_t>(ceil_div(steps, steps_per_epoch()), 1);
  start_epoch(epoch, steps - (epoch - 1) * steps_per_epoch());
  return epoch;
}

void DataSampler::start_epoch(int64_t epoch, int64_t step) {
  augmentation_.epoch = epoch;
  if (shuffles_) feed::shuffle(samples_, augmentation_.seed, epoch);
  step_ = step;
  current_ = own_batches(step_);
  next_ = own_batches(step_ + 1);
}

void DataSampler::advance() {
  ++step_;
  current_ = std::exchange(next_, own_batches(step_ + 1));
}

feed::Samples DataSampler::samples_of(int64_t step) const {
  const int64_t first = std::min(step * samples_per_step_, std::ssize(samples_));
  return feed::Samples(samples_).subspan(first, std::min(samples_per_step_, std::ssize(samples_) - first));
}

DataSampler::BatchList DataSampler::own_batches(int64_t step) const {
  const feed::Samples samples = samples_of(step);
  if (shards_whole_batches_)
    return loader_.batches_of(distributed::shard_of(samples, batch_size_, replicas_), batch_size_);
  BatchList batches = loader_.batches_of(samples, batch_size_);
  if (replicas_.size() == 1) return batches;
  for (std::vector<int64_t>& batch : batches) {
    const feed::Samples shard = distributed::shard_of(batch, 1, replicas_);
    batch = std::vector(shard.begin(), shard.end());
  }
  std::erase_if(batches, [](const std::vector<int64_t>& batch) { return batch.empty(); });
  return batches;
}

std::optional<StepData> DataSampler::peek() {
  if (step_ >= steps_per_epoch()) return std::nullopt;
  const auto at = [this](size_t position) -> const feed::Batch& {
    const feed::Batch& batch = queue_.get(current_[position], augmentation_);
    if (position + 1 < current_.size() || !next_.empty())
      queue_.expect(position + 1 < current_.size() ? current_[position + 1] : next_[0], augmentation_);
    return batch;
  };
  const auto following = [this]() -> const feed::Batch* {
    if (next_.empty()) return nullptr;
    const feed::Batch& batch = queue_.get(next_[0], augmentation_);
    if (const BatchList later = own_batches(step_ + 2); !later.empty()) queue_.expect(later[0], augmentation_);
    return &batch;
  };
  return StepData{std::ssize(samples_of(step_)), {current_.size(), at, following}, [this] {
                    return loader_.find_non_finite(samples_of(step_), true);
                  }};
}

void CollatedStep::add(const feed::Loader& loader, const feed::Augmentation& augmentation) {
  for (const std::vector<int64_t>& samples : loader.batches_of(all_axes(loader.size()), loader.size())) {
    if (count_ == batches_.size()) batches_.emplace_back();
    feed::Batch& batch = batches_[count_];
    loader.collate(samples, augmentation, batch);
    for (int64_t& sample : batch.samples) sample += samples_;  // so that no two draw alike
    ++count_;
  }
  samples_ += loader.size();
  loaders_.push_back(loader);
}

void CollatedStep::clear() {
  count_ = 0;
  samples_ = 0;
  loaders_.clear();
}

StepData CollatedStep::data() const {
  const auto find_non_finite = [this] {
    std::string fault;
    for (size_t i = 0; i < loaders_.size() && fault.empty(); ++i)
      fault = loaders_[i].find_non_finite(all_axes(loaders_[i].size()), true);
    return fault;
  };
  return {samples_,
          {count_, [this](size_t position) -> const feed::Batch& { return batches_[position]; }},
          find_non_finite};
}

GivenSampler::GivenSampler(feed::Loader first, Next next, const TrainOptions& options)
    : first_(std::move(first)),
      next_(std::move(next)),
      accumulate_(options.accumulate),
      augmentation_{options.seed, 1} {
  first_->collate(first_->batches_of(all_axes(first_->size()), first_->size())[0], augmentation_, example_);
}

std::optional<StepData> GivenSampler::peek() {
  for (int64_t taken = 0; !is_filled_ && !has_ended_ && taken < accumulate_; ++taken) {
    const std::optional<feed::Loader> loader = first_ ? std::exchange(first_, std::nullopt) : next_();
    has_ended_ = !loader;
    if (loader) step_.add(*loader, augmentation_);
    ++augmentation_.epoch;  // each batch numbers its samples from 0, so this tells their augmentations apart
  }
  is_filled_ = step_.data().samples > 0;
  return is_filled_ ? std::optional(step_.data()) : std::nullopt;
}

void GivenSampler::advance() {
  step_.clear();
  is_filled_ = false;
}

}  // namespace burnish::train
