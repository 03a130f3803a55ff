#include "train/step/step.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "autodiff/vjp.h"
#include "backend/threads.h"
#include "backend/weights_held_once.h"
#include "compile/passes.h"
#include "compile/recompute.h"
#include "core/available_memory.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "model/batch_widening.h"
#include "runtime/transfer.h"
#include "train/step/arrangement.h"
#include "train/step/device_step.h"
#include "train/step/gradient_cache.h"
#include "train/step/gradient_exchange.h"
#include "train/step/kept_tokens.h"
#include "train/step/update.h"

namespace burnish::train {
namespace {

using ir::Values;
using model::StoredForm;

// The number of samples, or zero if the arrays do not agree on one.
int64_t rows_of(const Batch& batch) {
  int64_t rows = -1;
  for (const Arrays* arrays : {&batch.inputs, &batch.targets}) {
    for (const Array& array : *arrays) {
      if (array.rank() == 0 || (rows >= 0 && array.shape()[0] != rows)) return 0;
      rows = array.shape()[0];
    }
  }
  return std::max<int64_t>(rows, 0);
}

int64_t input_elements(const Batch& batch) {
  int64_t elements = 0;
  for (const Array& input : batch.inputs) elements += input.size();
  return std::max<int64_t>(elements, 1);
}

// A gradient and the optimizer's state for each weight. They are many blocks, each of which would pass alone.
void require_room_to_train(const Arrays& weights, const Optimizer& optimizer) {
  double bytes = 0;
  for (const Array& weight : weights) bytes += static_cast<double>(weight.size() * sizeof(float));
  require_memory(bytes * static_cast<double>(1 + state_names(optimizer).size()), "training these weights",
                 kShrinkTheStep);
}

// The running sums of one thread, or of all threads together.
struct Worker {
  Arrays inputs;   // the weights, the gradients, and a micro-batch's inputs, targets and kept tokens
  Arrays outputs;  // the gradients, and the objective's totals for the micro-batch
  std::vector<double> totals;
  bool has_gradients = false;
};

}  // namespace

class Step::Implementation {
 public:
  Implementation(Objective objective, Arrays weights, std::vector<WeightRule> rules, const Optimizer& optimizer,
                 runtime::Target target)
      : objective_(std::move(objective)),
        weights_(std::move(weights)),
        rules_(std::move(rules)),
        optimizer_(optimizer),
        target_(std::move(target)),
        device_(runtime::device_of(target_)) {
    for (const Array& weight : weights_) forms_.emplace_back(weight.type());
  }

  void join(distributed::Group& replicas) { replicas_ = replicas.size() > 1 ? &replicas : nullptr; }

  size_t prepare(const Batch& given, bool accumulates) {
    const backend::WeightsHeldOnce once;
    set_up(given, accumulates);
    const Batch& batch = separable(given);
    size_t weight_bytes = 0;
    for (const Array& weight : weights_) weight_bytes += weight.bytes();
    if (device_step_) return weight_bytes + update_->state_bytes() + device_step_->arena_bytes(batch);
    const int64_t rows = rows_of(batch);
    const int workers = workers_for(rows);
    bind_micro_batch(workers_[0], batch, 0, micro_batch_rows(batch, ceil_div(rows, workers)));
    const size_t arena_bytes = workers * first_micro_batch_->arena_bytes(workers_[0].inputs);
    if (device_ == nullptr) require_memory(static_cast<double>(arena_bytes), "a training step", kShrinkTheStep);
    return (1 + workers) * weight_bytes + update_->state_bytes() + arena_bytes;
  }

  bool is_prepared() const { return is_set_up_; }

  Arrays stored_weights() const { return averages_.empty() ? weights_ : averages_; }

  std::vector<StoredForm> forms() const { return forms_; }

  void discard() {
    for (Worker& worker : workers_) {
      worker.totals.clear();
      worker.has_gradients = false;
    }
  }

  void accumulate(const Batch& given, bool is_last) {
    const backend::WeightsHeldOnce once;
    set_up(given);
    if (device_step_) fail("this step was prepared to take one batch for each update");
    const backend::FlushDenormals flush;
    const Batch& batch = separable(given);
    const int64_t rows = rows_of(batch);
    const bool sends = is_last && exchange_;
    if (sends) exchange_->expect(workers_for(rows), std::max(workers_for(rows), filled_workers()));
    backend::parallel_ranges(workers_for(rows), rows, [&](int64_t begin, int64_t end, int number) {
      const backend::WeightsHeldOnce on_this_thread;
      Worker& worker = workers_[number];
      const std::function<void(size_t)> send = [this, number](size_t output) {
        if (output < weights_.size()) exchange_->mark_final(number, output);
      };
      const std::function<void(size_t)> keep;
      const int64_t step = micro_batch_rows(batch, end - begin);
      do {
        bind_micro_batch(worker, batch, begin, std::min(step, end - begin));
        (worker.has_gradients ? later_micro_batch_ : first_micro_batch_)
            ->run(worker.inputs, worker.outputs, runtime::Results::OnHost, sends && begin + step >= end ? send : keep);
        worker.has_gradients = true;
        worker.totals.resize(worker.outputs.size() - weights_.size());
        for (size_t i = 0; i < worker.totals.size(); ++i)
          worker.totals[i] += worker.outputs[weights_.size() + i].get<double>(0);
        begin += step;
      } while (begin < end);
    });
  }

  StepLoss take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile) {
    if (device_step_) return means_of(device_step_->take(batch, learning_rate, meanwhile));
    accumulate(batch, true);
    return update(learning_rate);
  }

  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the caller keeps the batch through the step
  const Batch& upload(const Batch& batch) { return device_step_ ? device_step_->upload(batch) : batch; }

  StepLoss update(double learning_rate) {
    const backend::FlushDenormals flush;
    std::vector<double> totals(total_count_);
    std::vector<const Arrays*> gradients;
    for (const Worker& worker : workers_) {
      if (worker.has_gradients) gradients.push_back(&worker.outputs);
      for (size_t i = 0; i < worker.totals.size(); ++i) totals[i] += worker.totals[i];
    }
    discard();
    if (exchange_) {
      exchange_->finish(static_cast<int>(gradients.size()), target_.threads);
      gradients = {&exchange_->gradients(0)};
      distributed::sum(*replicas_, totals);
    }
    if (gradients.empty()) fail("an update needs a batch to have been accumulated");
    const double divisor = std::max(totals[1], objective_.least_divisor);
    if (divisor > 0 && std::isfinite(totals[0])) update_->apply(gradients, divisor, learning_rate);
    return means_of(std::move(totals));
  }

  StepState state() const {
    if (restored_) return *restored_;
    StepState state{std::vector<Arrays>(1 + state_names(optimizer_).size()), is_set_up_ ? update_->steps() : 0};
    for (size_t slot = 0; slot < state.slots.size(); ++slot) {
      for (size_t i = 0; i < forms_.size(); ++i) {
        const bool starts_as_weight = slot == 0 || (optimizer_.average_decay > 0 && slot + 1 == state.slots.size());
        state.slots[slot].push_back(is_set_up_ ? forms_[i].in_given_order(runtime::to_host(update_->slot(i, slot)))
                                    : starts_as_weight ? weights_[i]
                                                       : Array::zeros(weights_[i].type()));
      }
    }
    return state;
  }

  void restore(const StepState& state) {
    if (!is_set_up_) {
      restored_ = state;
      for (size_t i = 0; i < forms_.size(); ++i)
        weights_[i] =
            state.slots[optimizer_.average_decay > 0 ? state.slots.size() - 1 : 0][i].converted(weights_[i].dtype());
      return;
    }
    update_->set_steps(state.updates);
    for (size_t slot = 0; slot < update_->slots(); ++slot) {
      for (size_t i = 0; i < forms_.size(); ++i) {
        const Array& place = update_->slot(i, slot);
        runtime::transfer(place, forms_[i].store(state.slots[slot][i]).converted(place.dtype()));
      }
    }
  }

  void finish() {
    workers_.clear();
    cache_.reset();
    with_gradients_ = {};
    exchange_.reset();
    device_step_.reset();
    first_micro_batch_.reset();
    later_micro_batch_.reset();
    update_.reset();
  }

 private:
  // A batch whose targets are all ignored has nothing to teach, and a loss of zero.
  StepLoss means_of(std::vector<double> totals) const {
    const double divisor = std::max(totals[1], objective_.least_divisor);
    totals.erase(totals.begin() + 1);
    for (double& total : totals) total /= divisor > 0 ? divisor : 1;
    return totals;
  }

  // Settles the weights' stored forms and the arrangement, from the first batch.
  void set_up(const Batch& batch, bool accumulates = true) {
    if (is_set_up_) return;
    input_count_ = batch.inputs.size();
    const auto [footprint, keeps_rows_apart] = survey(batch);
    const bool can_be_cut = keeps_rows_apart && rows_of(batch) > 1 && !objective_.couples_samples;
    if (device_ == nullptr) kept_tokens_ = KeptTokens(batch);
    if (device_ == nullptr) require_room_to_train(weights_, optimizer_);
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i] = runtime::to_device(forms_[i].store(weights_[i]), device_);
    is_set_up_ = true;
    update_.emplace(optimizer_, weights_, rules_, target_);
    for (size_t i = 0; optimizer_.average_decay > 0 && i < weights_.size(); ++i)
      averages_.push_back(update_->slot(i, update_->slots() - 1));
    if (restored_) restore(*std::exchange(restored_, std::nullopt));
    bytes_per_element_ = static_cast<double>(footprint.activation_bytes) / static_cast<double>(input_elements(batch));
    if (device_ == nullptr && can_be_cut) arrangement_ = arrange(footprint, rows_of(batch), target_.threads);
    if (device_ == nullptr && keeps_rows_apart && !can_be_cut) cache_gradients_if_large(footprint, batch);
    if (device_ == nullptr || accumulates || replicas_ != nullptr) return make_workers();
    const auto from_scratch = [this](const Values& weights, const Values& arrays, ir::Reader& reader) {
      Values all = weights;
      all.resize(2 * weights.size());  // there are no earlier gradients
      all.insert(all.end(), arrays.begin(), arrays.end());
      Values outputs = gradient(all, reader, false);
      outputs[weights.size() + 1] = ir::maximum(outputs[weights.size() + 1], objective_.least_divisor);
      return outputs;
    };
    device_step_.emplace(*update_, from_scratch, target_);
  }

  void cache_gradients_if_large(const compile::Footprint& footprint, const Batch& batch) {
    constexpr double kLarge = 512 << 20;
    if (static_cast<double>(footprint.activation_bytes) * kept_tokens_.share_of(batch) < kLarge) return;
    Objective on_stored = objective_;
    on_stored.predict = [this](const Values& stored, const Values& inputs, ir::Reader& reader) {
      return objective_.predict(restored(stored), inputs, reader);
    };
    cache_.emplace(on_stored, weights_.size(), total_count_, target_);
    objective_.loss = GradientCache::loss;
    arrangement_ = {1, footprint.slice_bytes() * std::max(target_.threads / 2, 1)};
  }

  // A batch whose loss is the sum of its micro-batches'.
  const Batch& separable(const Batch& batch) {
    if (!cache_) return batch;  // NOLINT(bugprone-return-const-ref-from-parameter)
    const Batch inputs{batch.inputs, {}, batch.padded};
    return with_gradients_ = cache_->with_gradients(batch, weights_, micro_batch_rows(inputs, rows_of(inputs)));
  }

  Values restored(const Values& stored) const {
    Values weights;
    for (size_t i = 0; i < weights_.size(); ++i) weights.push_back(forms_[i].restore(stored[i]));
    return weights;
  }

  void make_workers() {
    runtime::Target worker_target = target_;
    worker_target.threads /= arrangement_.workers;
    std::vector<int> overwrites(weights_.size());
    std::iota(overwrites.begin(), overwrites.end(), weights_.size());
    first_micro_batch_.emplace([this](const Values& all, ir::Reader& r) { return gradient(all, r, false); },
                               worker_target, overwrites);
    later_micro_batch_.emplace([this](const Values& all, ir::Reader& r) { return gradient(all, r, true); },
                               worker_target, overwrites);
    if (replicas_ != nullptr)
      exchange_.emplace(*replicas_, types_of(weights_), backward_order_, arrangement_.workers, device_);
    workers_.resize(arrangement_.workers);
    for (int number = 0; number < arrangement_.workers; ++number) {
      Arrays& inputs = workers_[number].inputs = weights_;
      for (size_t i = 0; i < weights_.size(); ++i) {
        inputs.push_back(exchange_ ? exchange_->gradients(number)[i]
                                   : runtime::uninitialized_on(device_, weights_[i].type()));
      }
    }
  }

  // Traces the model once, only to look at it: gives its sizes, and whether each row is predicted by itself.
  std::pair<compile::Footprint, bool> survey(const Batch& batch) {
    model::Sketch sketch;
    const auto look = [&](const Values& all, ir::Reader& reader) {
      const auto first_input = all.begin() + std::ssize(weights_);
      const auto first_target = first_input + std::ssize(batch.inputs);
      sketch.operands.assign(all.begin(), first_input);
      sketch.arguments.assign(first_input, first_target);
      model::RecordingReader recorder(reader, sketch.reads);
      sketch.results = objective_.predict(sketch.operands, sketch.arguments, recorder);
      total_count_ = objective_.loss(sketch.results, {first_target, all.end()}).size();
      return Values{};
    };
    Arrays arguments = weights_;
    for (const Arrays* arrays : {&batch.inputs, &batch.targets})
      arguments.insert(arguments.end(), arrays->begin(), arrays->end());
    runtime::Function(look, {.device = target_.device, .threads = target_.threads}).arena_bytes(arguments);

    const Values predictions = compile::canonicalize(sketch.results);
    ir::Users users = ir::users_in(predictions);
    for (size_t i = 0; i < weights_.size(); ++i) forms_[i].adapt_to(users[sketch.operands[i]]);
    if (replicas_ != nullptr) backward_order_ = backward_order(predictions, sketch.operands, sketch.arguments);
    return {compile::footprint_of(predictions),
            rows_of({batch.inputs}) > 1 && model::keeps_samples_apart(sketch, Axes(batch.inputs.size(), 0))};
  }

  // The gradient program, over a Worker's inputs and outputs.
  Values gradient(const Values& all, ir::Reader& reader, bool accumulates) const {
    const size_t count = weights_.size();
    const size_t first_target = 2 * count + input_count_;
    const size_t end = all.size() - kept_tokens_.array_count();
    const Values predictions = objective_.predict(restored(all), part(all, 2 * count, first_target), reader);
    Values totals = compile::canonicalize(objective_.loss(predictions, part(all, first_target, end)));
    if (device_ == nullptr) totals = compile::fuse_vocabulary_loss(totals);
    totals = kept_tokens_.pack(totals, part(all, 2 * count, first_target), part(all, end, all.size()));
    if (device_ == nullptr) totals = compile::fuse_attention(totals);
    Values outputs = ir::gradients(totals[0], part(all, 0, count));
    for (size_t i = 0; accumulates && i < count; ++i) outputs[i] = outputs[i] + all[count + i];
    outputs.insert(outputs.end(), totals.begin(), totals.end());
    // Smaller activations are near the cache, where reading them is quicker than computing them.
    constexpr int64_t kManyActivations = 256 << 20;
    return compile::take_losses_from_backward(compile::recompute_cheap_values(outputs, totals, kManyActivations));
  }

  int filled_workers() const { return static_cast<int>(std::ranges::count(workers_, true, &Worker::has_gradients)); }
  int workers_for(int64_t rows) const { return static_cast<int>(std::clamp<int64_t>(rows, 1, arrangement_.workers)); }

  // Activations are taken to grow with the inputs, so longer texts get fewer rows.
  int64_t micro_batch_rows(const Batch& batch, int64_t shard) const {
    if (shard == 0) return 0;
    const int64_t elements_per_row = input_elements(batch) / rows_of(batch);
    const double share = kept_tokens_.share_of(batch);
    return arrangement_.micro_batch_rows(
        shard, static_cast<int64_t>(share * bytes_per_element_ * static_cast<double>(elements_per_row)));
  }

  void bind_micro_batch(Worker& worker, const Batch& batch, int64_t first, int64_t rows) const {
    const bool is_whole = rows == rows_of(batch);
    worker.inputs.resize(2 * weights_.size());
    for (const Arrays* arrays : {&batch.inputs, &batch.targets}) {
      for (const Array& array : *arrays) worker.inputs.push_back(is_whole ? array : array.rows(first, rows));
    }
    for (const Array& array : kept_tokens_.arrays_for(batch, first, is_whole ? 0 : rows))
      worker.inputs.push_back(array);
  }

  Objective objective_;
  Arrays weights_;  // in their stored forms once set up
  Arrays averages_;
  bool is_set_up_ = false;
  std::optional<StepState> restored_;  // until it is set up
  std::vector<WeightRule> rules_;
  Optimizer optimizer_;
  runtime::Target target_;
  const Device* device_;
  distributed::Group* replicas_ = nullptr;  // null if this is the only one
  std::vector<size_t> backward_order_;
  std::vector<StoredForm> forms_;
  size_t input_count_ = 0, total_count_ = 0;
  KeptTokens kept_tokens_;
  Arrangement arrangement_;
  std::optional<GradientCache> cache_;
  Batch with_gradients_;
  double bytes_per_element_ = 0;  // of activations, for each element of the inputs
  std::vector<Worker> workers_;
  std::optional<runtime::Function> first_micro_batch_, later_micro_batch_;
  std::optional<Update> update_;
  std::optional<GradientExchange> exchange_;
  std::optional<DeviceStep> device_step_;  // instead of the workers
};

Step::Step(Objective objective, Arrays weights, std::vector<WeightRule> rules, const Optimizer& optimizer,
           const runtime::Target& target)
    : implementation_(std::make_unique<Implementation>(std::move(objective), std::move(weights), std::move(rules),
                                                       optimizer, target.resolved())) {}

Step::~Step() = default;

StepLoss Step::take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile) {
  return implementation_->take(batch, learning_rate, meanwhile);
}

Arrays Step::stored_weights() const { return implementation_->stored_weights(); }
std::vector<StoredForm> Step::forms() const { return implementation_->forms(); }
bool Step::is_prepared() const { return implementation_->is_prepared(); }
void Step::discard() { implementation_->discard(); }
void Step::join(distributed::Group& replicas) { implementation_->join(replicas); }
size_t Step::prepare(const Batch& batch, bool accumulates) { return implementation_->prepare(batch, accumulates); }
const Batch& Step::upload(const Batch& batch) { return implementation_->upload(batch); }
StepState Step::state() const { return implementation_->state(); }
void Step::restore(const StepState& state) { implementation_->restore(state); }
void Step::accumulate(const Batch& batch) { implementation_->accumulate(batch, false); }
StepLoss Step::update(double learning_rate) { return implementation_->update(learning_rate); }
void Step::finish() { implementation_->finish(); }

}  // namespace burnish::train
