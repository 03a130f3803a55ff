#include "train/step/step.h"

#include <algorithm>
#include <atomic>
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
#include "core/memory_use.h"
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

int64_t elements_per_row(const Batch& batch) {
  const bool has_rows = !batch.inputs.empty() && batch.inputs[0].rank() > 0;
  return input_elements(batch) / std::max<int64_t>(has_rows ? batch.inputs[0].shape()[0] : 1, 1);
}

// The step's own, the next one, and the data that they are gathered from.
constexpr double kBatchesHeld = 3;

// Compiling leaves the heap with gaps about as large as a few plans.
constexpr double kFewestPlans = 5;

double bytes_of(const Batch& batch) {
  double bytes = 0;
  for (const Arrays* arrays : {&batch.inputs, &batch.targets}) {
    for (const Array& array : *arrays) bytes += static_cast<double>(array.bytes());
  }
  return bytes;
}

// An estimate of a plan's launches and kernels.
double plan_bytes_of(const Values& outputs) {
  constexpr double kEach = 900;
  const auto computes = [](const ir::NodePtr& node) { return !node->is_static() && node->as<ir::View>() == nullptr; };
  return kEach * static_cast<double>(std::ranges::count_if(ir::topological_order(outputs), computes));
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
  Arrays outputs;  // the gradients, the objective's totals for the micro-batch, and each table's touched rows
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

  void set_budget(const MemoryBudget& budget) { budget_ = budget; }

  StepMemory prepare(const Batch& batch, bool accumulates, const Batch* largest, int64_t shapes) {
    const backend::WeightsHeldOnce once;
    if (is_prepared()) {
      refit(batch);
      return memory_;
    }
    shapes_ = shapes;
    if (!is_set_up_) set_up(batch, accumulates);
    tensors_before_ = tensor_memory();
    if (largest != nullptr) fit(*largest);
    fit(batch);
    tensors_before_.reset();
    if (!device_step_) make_workers();
    is_prepared_ = true;
    return memory_;
  }

  bool is_prepared() const { return is_prepared_; }

  Arrays stored_weights() const { return averages_.empty() ? weights_ : averages_; }

  std::vector<StoredForm> forms() const { return forms_; }

  void discard() {
    for (const TableRows& table : tables_) table.mark_all();
    clear_sums();
  }

  void accumulate(const Batch& given, bool is_last) {
    const backend::WeightsHeldOnce once;
    prepare(given, true, nullptr, 1);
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
      const int64_t usual = micro_batch_rows(batch, end - begin);
      do {
        const runtime::Function& program = *(worker.has_gradients ? later_micro_batch_ : first_micro_batch_);
        begin += bind_within_room(worker, program, batch, begin, std::min(usual, end - begin));
        program.run(worker.inputs, worker.outputs, runtime::Results::OnHost, sends && begin >= end ? send : keep);
        worker.has_gradients = true;
        worker.totals.resize(total_count_);
        const Array* result = &worker.outputs[weights_.size()];
        for (double& total : worker.totals) total += (result++)->get<double>(0);
        for (const TableRows& table : tables_) table.mark(*result++);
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
    if (exchange_) {
      exchange_->finish(static_cast<int>(gradients.size()), target_.threads);
      gradients = {&exchange_->gradients(0)};
      distributed::sum(*replicas_, totals);
    }
    if (gradients.empty()) fail("an update needs a batch to have been accumulated");
    const double divisor = std::max(totals[1], objective_.least_divisor);
    const bool applies = divisor > 0 && std::isfinite(totals[0]);
    if (applies) update_->apply(gradients, divisor, learning_rate);
    clear_sums();
    for (TableRows& table : tables_) {
      if (applies) table.find_rows_at_rest(update_->slot(table.weight(), 1), update_->slot(table.weight(), 2));
    }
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
    for (TableRows& table : tables_) table.forget_rows_at_rest();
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

  void clear_sums() {
    for (Worker& worker : workers_) {
      worker.totals.clear();
      worker.has_gradients = false;
    }
    for (const TableRows& table : tables_) {
      Arrays gradients;
      for (const Worker& worker : workers_) gradients.push_back(worker.inputs[weights_.size() + table.weight()]);
      table.clear(gradients);
    }
  }

  // Settles the weights' stored forms and the usual arrangement, from the first batch.
  void set_up(const Batch& batch, bool accumulates) {
    input_count_ = batch.inputs.size();
    // One program cannot cut its batch, and it takes all the weights' gradients last, so it would hold what it
    // recomputes.
    is_one_program_ = device_ != nullptr && !accumulates && replicas_ == nullptr && !budget_.is_given;
    count_state();
    require_within(budget_, {memory_});
    if (device_ == nullptr) require_room_to_train(weights_, optimizer_);
    const auto [footprint, keeps_rows_apart] = survey(batch);
    can_be_cut_ = keeps_rows_apart && rows_of(batch) > 1 && !objective_.couples_samples;
    can_cache_ = keeps_rows_apart && !can_be_cut_ && device_ == nullptr;
    if (device_ == nullptr) kept_tokens_ = KeptTokens(batch);
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i] = runtime::to_device(forms_[i].store(weights_[i]), device_);
    count_state();
    update_.emplace(optimizer_, weights_, rules_, tables_, target_);
    is_set_up_ = true;
    for (size_t i = 0; optimizer_.average_decay > 0 && i < weights_.size(); ++i)
      averages_.push_back(update_->slot(i, update_->slots() - 1));
    if (restored_) restore(*std::exchange(restored_, std::nullopt));
    bytes_per_element_ = static_cast<double>(footprint.activation_bytes) / static_cast<double>(input_elements(batch));
    if (device_ == nullptr && can_be_cut_) arrangement_ = arrange(footprint, rows_of(batch), target_.threads);
    constexpr double kLarge = 512 << 20;
    if (can_cache_ && static_cast<double>(footprint.activation_bytes) * kept_tokens_.share_of(batch) >= kLarge)
      arrangement_ = {1, footprint.slice_bytes() * std::max(target_.threads / 2, 1), true};
    make_programs();
  }

  // A checkpoint needs a copy of what is stored in another order than it was given in.
  void count_state() {
    double weights = 0, reordered = 0;
    for (size_t i = 0; i < weights_.size(); ++i) {
      const auto bytes = static_cast<double>(std::max(weights_[i].bytes(), weights_[i].size() * sizeof(float)));
      weights += bytes;
      if (forms_[i].restore(ir::parameter(weights_[i].type())).made_by<ir::Transpose>() != nullptr) reordered += bytes;
      if (optimizer_.clip > 0) update_arena_ = std::max(update_arena_, bytes);
    }
    const auto slots = static_cast<double>(1 + state_names(optimizer_).size());
    const double copied =
        (budget_.copies_state ? weights : 0) + (budget_.copies_state || budget_.saves_state ? reordered : 0);
    memory_ = {.state = slots * weights,
               .copies = slots * copied + (budget_.copies_weights ? weights : 0),
               .gradients = is_one_program_ ? 0 : weights};
  }

  void make_programs() {
    plans_made_ = 0;
    cache_.reset();
    if (arrangement_.caches_gradients) {
      Objective on_stored = objective_;
      on_stored.predict = [this](const Values& stored, const Values& inputs, ir::Reader& reader) {
        return objective_.predict(restored(stored), inputs, reader);
      };
      cache_.emplace(on_stored, weights_.size(), total_count_, target_);
    }
    if (is_one_program_) {
      const auto from_scratch = [this](const Values& weights, const Values& arrays, ir::Reader& reader) {
        Values all = weights;
        all.resize(2 * weights.size());  // there are no earlier gradients
        all.insert(all.end(), arrays.begin(), arrays.end());
        Values outputs = gradient(all, reader, false);
        outputs[weights.size() + 1] = ir::maximum(outputs[weights.size() + 1], objective_.least_divisor);
        return outputs;
      };
      device_step_.emplace(*update_, from_scratch, target_);
      return;
    }
    runtime::Target worker_target = target_;
    worker_target.threads /= arrangement_.workers;
    std::vector<int> overwrites(weights_.size());
    std::iota(overwrites.begin(), overwrites.end(), weights_.size());
    first_micro_batch_.emplace([this](const Values& all, ir::Reader& r) { return gradient(all, r, false); },
                               worker_target, overwrites);
    later_micro_batch_.emplace([this](const Values& all, ir::Reader& r) { return gradient(all, r, true); },
                               worker_target, overwrites);
  }

  // Compiles for a batch's first micro-batch.
  Trial try_out(const Batch& given) {
    const Batch batch = cache_ ? cache_->with_zero_gradients(given, weights_) : given;
    const bool has_tokens =
        !batch.inputs.empty() && batch.inputs[0].rank() == 2 && batch.inputs[0].dtype() == DType::Int64;
    Trial trial{.memory = memory_,
                .rows = rows_of(batch),
                .tokens = has_tokens ? batch.inputs[0].shape()[1] : 0,
                .may_drop_workers = workers_.empty(),
                .may_cut = is_cut(),
                .may_cache = can_cache_};
    StepMemory& memory = trial.memory;
    memory.workers = arrangement_.workers;
    if (device_step_) {
      memory.arena = static_cast<double>(device_step_->arena_bytes(batch));
      return trial;
    }
    trial.rows = micro_batch_rows(batch, ceil_div(trial.rows, workers_for(trial.rows)));
    trial.activation_bytes = trial.rows > 0 ? trial.rows * bytes_per_row(batch) : 0;
    Worker stand_in{.inputs = weights_};
    stand_in.inputs.insert(stand_in.inputs.end(), weights_.begin(), weights_.end());
    bind_micro_batch(stand_in, batch, 0, trial.rows);
    memory.arena = static_cast<double>(first_micro_batch_->arena_bytes(stand_in.inputs));
    memory.arena = std::max(memory.arena, update_arena_ / memory.workers);
    if (tensors_before_ && device_ == nullptr) {
      // Replicas on other threads allocate meanwhile, and the choice must not depend on how far they are.
      memory.derived =
          kBatchesHeld * bytes_of(batch) + (replicas_ ? 0 : std::max(tensor_memory() - *tensors_before_, 0.0));
      const double most = std::max(kFewestPlans * plan_bytes_, budget_.bytes / budget_.shares / 10);
      memory.plans = std::min((kFewestPlans + static_cast<double>(shapes_ - 1)) * plan_bytes_, most);
    }
    memory.unfilled = memory.copies + std::max(memory.plans - kFewestPlans * plan_bytes_, 0.0) +
                      memory.workers * (memory.arena + memory.gradients);
    if (is_prepared()) memory.unfilled = memory.workers * std::max(memory.arena - memory_.arena, 0.0);
    return trial;
  }

  // Tightens the arrangement until this batch fits. If it is rejected, the arrangement stays as it was.
  void fit(const Batch& batch) {
    const Arrangement before = arrangement_;
    Trial trial = try_out(batch);
    bool has_changed = false;
    try {
      for (Tightening tightening(budget_); tightening.tighten(arrangement_, trial); trial = try_out(batch)) {
        has_changed = true;
        make_programs();
      }
      require_within(budget_, trial);
      if (device_ == nullptr) require_available(budget_, trial);
    } catch (const InputError&) {
      arrangement_ = before;
      if (has_changed) make_programs();
      throw;
    }
    if (!has_changed && memory_.arena > trial.memory.arena) {
      trial.memory.arena = memory_.arena;
      trial.memory.unfilled = memory_.unfilled;
    }
    memory_ = trial.memory;
    fitted_row_ = std::max(fitted_row_, elements_per_row(batch));
    fitted_batch_ = std::max(fitted_batch_, computed_elements(batch));
  }

  // Plans are dropped once they take more than was set aside and half of what is spare. That changes no result.
  void refit(const Batch& batch) {
    const double spare = memory_.workers * std::max(memory_.room_in(budget_) - memory_.arena, 0.0);
    if (device_ == nullptr && plans_made_ * plan_bytes_ > memory_.plans + spare / 2 + plan_bytes_) make_programs();
    if (elements_per_row(batch) > fitted_row_ || (!is_cut() && computed_elements(batch) > fitted_batch_)) fit(batch);
  }

  bool is_cut() const { return can_be_cut_ || cache_; }

  double computed_elements(const Batch& batch) const {
    return kept_tokens_.share_of(batch) * static_cast<double>(input_elements(batch));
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
    if (replicas_ != nullptr)
      exchange_.emplace(*replicas_, types_of(weights_), backward_order_, arrangement_.workers, device_);
    workers_.resize(arrangement_.workers);
    for (int number = 0; number < arrangement_.workers; ++number) {
      Arrays& inputs = workers_[number].inputs = weights_;
      for (size_t i = 0; i < weights_.size(); ++i) {
        inputs.push_back(exchange_ ? exchange_->gradients(number)[i]
                                   : runtime::uninitialized_on(device_, weights_[i].type()));
      }
      for (const TableRows& table : tables_) {
        const Array& gradient = inputs[weights_.size() + table.weight()];
        std::fill_n(gradient.data(), gradient.bytes(), std::byte{0});
        memory_.unfilled -= static_cast<double>(gradient.bytes());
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
    for (size_t i = 0; i < weights_.size(); ++i) {
      const ir::Value& weight = sketch.operands[i];
      forms_[i].adapt_to(users[weight]);
      if (device_ == nullptr && replicas_ == nullptr && TableRows::suits(weight, users[weight], optimizer_))
        tables_.emplace_back(i, weight.dim(0));
    }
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
    const Values targets = part(all, first_target, end);
    Values totals = compile::canonicalize(cache_ ? GradientCache::loss(predictions, targets)
                                                 : objective_.loss(predictions, targets));
    totals = compile::fuse_vocabulary_loss(totals);
    totals = kept_tokens_.pack(totals, part(all, 2 * count, first_target), part(all, end, all.size()));
    totals = compile::fuse_attention(totals);
    Values outputs = ir::gradients(totals[0], part(all, 0, count));
    outputs.insert(outputs.end(), totals.begin(), totals.end());
    auto table = tables_.begin();
    for (size_t i = 0; i < count; ++i) {
      if (table != tables_.end() && table->weight() == i) {
        const auto [sum, touched] = TableRows::accumulate(outputs[i], all[count + i]);
        outputs[i] = sum;
        outputs.push_back(touched);
        ++table;
      } else if (accumulates) {
        outputs[i] = outputs[i] + all[count + i];
      }
    }
    // Smaller activations are near the cache, where reading them is quicker than computing them.
    constexpr int64_t kManyActivations = 256 << 20;
    outputs = compile::recompute(compile::take_losses_from_backward(outputs), totals, kManyActivations,
                                 arrangement_.most_kept_bytes);
    ++plans_made_;
    if (!is_prepared()) plan_bytes_ = plan_bytes_of(outputs);
    return outputs;
  }

  int filled_workers() const { return static_cast<int>(std::ranges::count(workers_, true, &Worker::has_gradients)); }
  int workers_for(int64_t rows) const { return static_cast<int>(std::clamp<int64_t>(rows, 1, arrangement_.workers)); }

  // Activations are taken to grow with the inputs, so longer texts get fewer rows.
  int64_t bytes_per_row(const Batch& batch) const {
    const double share = kept_tokens_.share_of(batch);
    return std::max<int64_t>(
        static_cast<int64_t>(share * bytes_per_element_ * static_cast<double>(elements_per_row(batch))), 1);
  }

  int64_t micro_batch_rows(const Batch& batch, int64_t shard) const {
    return shard == 0 ? 0 : arrangement_.micro_batch_rows(shard, bytes_per_row(batch));
  }

  // Gives the rows that it has bound. Where memory is short, they are fewer if their plan turns out too large.
  int64_t bind_within_room(Worker& worker, const runtime::Function& program, const Batch& batch, int64_t first,
                           int64_t rows) const {
    constexpr double kAmple = 8;
    const double room = memory_.room_in(budget_);
    for (;; rows = ceil_div(rows, 2)) {
      bind_micro_batch(worker, batch, first, rows);
      if (rows <= 1 || !is_cut() || room > kAmple * memory_.arena ||
          static_cast<double>(program.arena_bytes(worker.inputs)) <= room)
        return rows;
    }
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
  bool is_set_up_ = false, is_prepared_ = false;
  std::optional<StepState> restored_;  // until it is set up
  std::vector<WeightRule> rules_;
  Optimizer optimizer_;
  runtime::Target target_;
  const Device* device_;
  MemoryBudget budget_;
  StepMemory memory_;
  double update_arena_ = 0;
  int64_t shapes_ = 1;
  mutable double plan_bytes_ = 0;
  mutable std::atomic<int> plans_made_ = 0;
  std::optional<double> tensors_before_;  // while it is being prepared

  // The largest inputs that have been found to fit, in elements.
  int64_t fitted_row_ = 0;
  double fitted_batch_ = 0;

  distributed::Group* replicas_ = nullptr;  // null if this is the only one
  std::vector<size_t> backward_order_;
  std::vector<StoredForm> forms_;
  size_t input_count_ = 0, total_count_ = 0;
  KeptTokens kept_tokens_;
  std::vector<TableRows> tables_;
  bool can_be_cut_ = false, can_cache_ = false;
  bool is_one_program_ = false;  // see DeviceStep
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

StepMemory Step::prepare(const Batch& batch, bool accumulates, const Batch* largest, int64_t shapes) {
  return implementation_->prepare(batch, accumulates, largest, shapes);
}

StepLoss Step::take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile) {
  return implementation_->take(batch, learning_rate, meanwhile);
}

Arrays Step::stored_weights() const { return implementation_->stored_weights(); }
std::vector<StoredForm> Step::forms() const { return implementation_->forms(); }
bool Step::is_prepared() const { return implementation_->is_prepared(); }
void Step::set_budget(const MemoryBudget& budget) { implementation_->set_budget(budget); }
void Step::discard() { implementation_->discard(); }
void Step::join(distributed::Group& replicas) { implementation_->join(replicas); }
const Batch& Step::upload(const Batch& batch) { return implementation_->upload(batch); }
StepState Step::state() const { return implementation_->state(); }
void Step::restore(const StepState& state) { implementation_->restore(state); }
void Step::accumulate(const Batch& batch) { implementation_->accumulate(batch, false); }
StepLoss Step::update(double learning_rate) { return implementation_->update(learning_rate); }
void Step::finish() { implementation_->finish(); }

}  // namespace burnish::train
