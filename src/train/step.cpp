#include "train/step.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "autodiff/vjp.h"
#include "backend/threads.h"
#include "compile/passes.h"
#include "core/available_memory.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "runtime/transfer.h"
#include "train/arrangement.h"
#include "train/device_step.h"
#include "train/gradient_exchange.h"
#include "train/stored_weights.h"
#include "train/update.h"

namespace burnish::train {
namespace {

using ir::Values;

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

// One thread's, or all threads', running sums.
struct Lane {
  Arrays inputs;   // the weights, the gradients, and a slice's inputs and targets
  Arrays outputs;  // the gradients, and the slice's loss and count
  double loss = 0, count = 0;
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

  size_t prepare(const Batch& batch, bool accumulates) {
    set_up(batch, accumulates);
    size_t weight_bytes = 0;
    for (const Array& weight : weights_) weight_bytes += weight.bytes();
    if (device_step_) return weight_bytes + update_->state_bytes() + device_step_->arena_bytes(batch);
    const int64_t rows = rows_of(batch);
    const int lanes = lanes_for(rows);
    bind_slice(lanes_[0], batch, 0, slice_rows(batch, ceil_div(rows, lanes)));
    const size_t arena_bytes = lanes * first_slice_->arena_bytes(lanes_[0].inputs);
    if (device_ == nullptr) require_memory(static_cast<double>(arena_bytes), "a training step", kShrinkTheStep);
    return (1 + lanes) * weight_bytes + update_->state_bytes() + arena_bytes;
  }

  const Arrays& stored_weights() const { return weights_; }

  // `stored` begins with the weights.
  Values predict(const Values& stored, const Values& inputs, ir::Reader& reader, bool is_training = true) const {
    Values weights;
    for (size_t i = 0; i < forms_.size(); ++i) weights.push_back(forms_[i].restore(stored[i]));
    return (is_training || !objective_.infer ? objective_.predict : objective_.infer)(weights, inputs, reader);
  }

  void accumulate(const Batch& batch, bool is_last) {
    set_up(batch);
    if (device_step_) fail("this step was prepared to take one batch for each update");
    const backend::FlushDenormals flush;
    const int64_t rows = rows_of(batch);
    const bool sends = is_last && exchange_;
    if (sends) exchange_->expect(lanes_for(rows), std::max(lanes_for(rows), filled_lanes()));
    backend::parallel_ranges(lanes_for(rows), rows, [&](int64_t begin, int64_t end, int number) {
      Lane& lane = lanes_[number];
      const std::function<void(size_t)> send = [this, number](size_t output) {
        if (output < weights_.size()) exchange_->mark_final(number, output);
      };
      const std::function<void(size_t)> keep;
      const int64_t step = slice_rows(batch, end - begin);
      do {
        bind_slice(lane, batch, begin, std::min(step, end - begin));
        (lane.has_gradients ? later_slice_ : first_slice_)
            ->run(lane.inputs, lane.outputs, runtime::Results::OnHost, sends && begin + step >= end ? send : keep);
        lane.has_gradients = true;
        lane.loss += lane.outputs[weights_.size()].get<double>(0);
        lane.count += lane.outputs[weights_.size() + 1].get<double>(0);
        begin += step;
      } while (begin < end);
    });
  }

  double take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile) {
    if (device_step_) return device_step_->take(batch, learning_rate, meanwhile);
    accumulate(batch, true);
    return update(learning_rate);
  }

  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the caller keeps the batch through the step
  const Batch& upload(const Batch& batch) { return device_step_ ? device_step_->upload(batch) : batch; }

  double update(double learning_rate) {
    const backend::FlushDenormals flush;
    std::vector<double> totals(2);
    std::vector<const Arrays*> gradients;
    for (Lane& lane : lanes_) {
      if (std::exchange(lane.has_gradients, false)) gradients.push_back(&lane.outputs);
      totals[0] += std::exchange(lane.loss, 0);
      totals[1] += std::exchange(lane.count, 0);
    }
    if (exchange_) {
      exchange_->finish(static_cast<int>(gradients.size()), target_.threads);
      gradients = {&exchange_->gradients(0)};
      distributed::sum(*replicas_, totals);
    }
    if (gradients.empty()) fail("an update needs a batch to have been accumulated");
    const double loss = totals[0];
    const double count = totals[1];
    // A batch whose targets are all ignored has nothing to teach.
    if (count == 0) return loss;
    if (std::isfinite(loss)) update_->apply(gradients, count, learning_rate);
    return loss / count;
  }

  StepState state() const {
    StepState state{std::vector<Arrays>(update_->slots()), update_->steps()};
    for (size_t slot = 0; slot < update_->slots(); ++slot) {
      for (size_t i = 0; i < forms_.size(); ++i)
        state.slots[slot].push_back(forms_[i].in_given_order(runtime::to_host(update_->slot(i, slot))));
    }
    return state;
  }

  void restore(const StepState& state) {
    update_->set_steps(state.updates);
    for (size_t slot = 0; slot < update_->slots(); ++slot) {
      for (size_t i = 0; i < forms_.size(); ++i)
        runtime::transfer(update_->slot(i, slot), forms_[i].store(state.slots[slot][i]));
    }
  }

  void finish() {
    lanes_.clear();
    exchange_.reset();
    device_step_.reset();
    first_slice_.reset();
    later_slice_.reset();
    update_.reset();
  }

  Arrays weights() const {
    Arrays result;
    for (size_t i = 0; i < weights_.size(); ++i)
      result.push_back(is_set_up_ ? forms_[i].restore(runtime::to_host(weights_[i])) : weights_[i]);
    return result;
  }

 private:
  // Settles the weights' stored forms and the arrangement, from the first batch.
  void set_up(const Batch& batch, bool accumulates = true) {
    if (is_set_up_) return;
    input_count_ = batch.inputs.size();
    const compile::Footprint footprint = survey(batch);
    if (device_ == nullptr) require_room_to_train(weights_, optimizer_);
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i] = runtime::to_device(forms_[i].store(weights_[i]), device_);
    is_set_up_ = true;
    update_.emplace(optimizer_, weights_, rules_, target_);
    if (device_ == nullptr) choose_arrangement(batch, footprint);
    if (device_ == nullptr || accumulates || replicas_ != nullptr) return make_lanes();
    const auto from_scratch = [this](const Values& weights, const Values& arrays, ir::Reader& reader) {
      Values all = weights;
      all.resize(2 * weights.size());  // there are no earlier gradients
      all.insert(all.end(), arrays.begin(), arrays.end());
      return gradient(all, reader, false);
    };
    device_step_.emplace(*update_, from_scratch, target_);
  }

  void choose_arrangement(const Batch& batch, const compile::Footprint& footprint) {
    const int64_t rows = rows_of(batch);
    bytes_per_element_ = static_cast<double>(footprint.activation_bytes) / static_cast<double>(input_elements(batch));
    const Arrangement wanted = arrange(footprint, rows, target_.threads);
    const runtime::Function forward(
        [&](const Values& all, ir::Reader& reader) {
          return predict(all, part(all, weights_.size(), weights_.size() + input_count_), reader);
        },
        unobserved_target());
    if (rows > 1 && !objective_.mixes_samples && wanted.slice_bytes > 0 &&
        samples_are_independent(forward, weights_, batch.inputs)) {
      arrangement_ = wanted;
    }
  }

  void make_lanes() {
    runtime::Target lane_target = target_;
    lane_target.threads /= arrangement_.lanes;
    std::vector<int> overwrites(weights_.size());
    std::iota(overwrites.begin(), overwrites.end(), weights_.size());
    first_slice_.emplace([this](const Values& all, ir::Reader& r) { return gradient(all, r, false); }, lane_target,
                         overwrites);
    later_slice_.emplace([this](const Values& all, ir::Reader& r) { return gradient(all, r, true); }, lane_target,
                         overwrites);
    if (replicas_ != nullptr)
      exchange_.emplace(*replicas_, types_of(weights_), backward_order_, arrangement_.lanes, device_);
    lanes_.resize(arrangement_.lanes);
    for (int number = 0; number < arrangement_.lanes; ++number) {
      Arrays& inputs = lanes_[number].inputs = weights_;
      for (size_t i = 0; i < weights_.size(); ++i) {
        inputs.push_back(exchange_ ? exchange_->gradients(number)[i]
                                   : runtime::uninitialized_on(device_, weights_[i].type()));
      }
    }
  }

  // For what is no part of a step, and so is neither timed nor checked. It is in float32, since which products are
  // rounded depends on their sizes, and that would look like samples that mix.
  runtime::Target unobserved_target() const { return {.device = target_.device, .threads = target_.threads}; }

  // Traces the model once, only to look at it.
  compile::Footprint survey(const Batch& batch) {
    compile::Footprint footprint;
    const size_t count = weights_.size();
    const auto look = [&](const Values& all, ir::Reader& reader) {
      const Values predictions = compile::canonicalize(
          objective_.predict(part(all, 0, count), part(all, count, count + input_count_), reader));
      ir::Users users = ir::users_in(predictions);
      for (size_t i = 0; i < count; ++i) forms_[i].adapt_to(users[all[i]]);
      footprint = compile::footprint_of(predictions);
      if (replicas_ != nullptr)
        backward_order_ = backward_order(predictions, part(all, 0, count), part(all, count, count + input_count_));
      return Values{};
    };
    Arrays arguments = weights_;
    arguments.insert(arguments.end(), batch.inputs.begin(), batch.inputs.end());
    runtime::Function(look, unobserved_target()).arena_bytes(arguments);
    return footprint;
  }

  // The gradient program, over a Lane's inputs and outputs.
  Values gradient(const Values& all, ir::Reader& reader, bool accumulates) const {
    const size_t count = weights_.size();
    const size_t first_target = 2 * count + input_count_;
    const Values predictions = predict(all, part(all, 2 * count, 2 * count + input_count_), reader);
    const Values totals = compile::canonicalize(objective_.loss(predictions, part(all, first_target, all.size())));
    Values outputs = ir::gradients(totals[0], part(all, 0, count));
    for (size_t i = 0; accumulates && i < count; ++i) outputs[i] = outputs[i] + all[count + i];
    outputs.insert(outputs.end(), totals.begin(), totals.end());
    return outputs;
  }

  int filled_lanes() const { return static_cast<int>(std::ranges::count(lanes_, true, &Lane::has_gradients)); }
  int lanes_for(int64_t rows) const { return static_cast<int>(std::clamp<int64_t>(rows, 1, arrangement_.lanes)); }

  // Activations are taken to grow with the inputs, so longer texts get fewer rows.
  int64_t slice_rows(const Batch& batch, int64_t share) const {
    if (share == 0) return 0;
    const int64_t elements_per_row = input_elements(batch) / rows_of(batch);
    return arrangement_.slice_rows(share,
                                   static_cast<int64_t>(bytes_per_element_ * static_cast<double>(elements_per_row)));
  }

  void bind_slice(Lane& lane, const Batch& batch, int64_t first, int64_t rows) const {
    const bool is_whole = rows == rows_of(batch);
    lane.inputs.resize(2 * weights_.size());
    for (const Arrays* arrays : {&batch.inputs, &batch.targets}) {
      for (const Array& array : *arrays) lane.inputs.push_back(is_whole ? array : array.rows(first, rows));
    }
  }

  Objective objective_;
  Arrays weights_;  // in their stored forms once set up
  bool is_set_up_ = false;
  std::vector<WeightRule> rules_;
  Optimizer optimizer_;
  runtime::Target target_;
  const Device* device_;
  distributed::Group* replicas_ = nullptr;  // null if this is the only one
  std::vector<size_t> backward_order_;
  std::vector<StoredForm> forms_;
  size_t input_count_ = 0;
  Arrangement arrangement_;
  double bytes_per_element_ = 0;  // of activations, for each element of the inputs
  std::vector<Lane> lanes_;
  std::optional<runtime::Function> first_slice_, later_slice_;
  std::optional<Update> update_;
  std::optional<GradientExchange> exchange_;
  std::optional<DeviceStep> device_step_;  // instead of the lanes
};

Step::Step(Objective objective, Arrays weights, std::vector<WeightRule> rules, const Optimizer& optimizer,
           const runtime::Target& target)
    : implementation_(std::make_unique<Implementation>(std::move(objective), std::move(weights), std::move(rules),
                                                       optimizer, target.resolved())) {}

Step::~Step() = default;

Values Step::predict(const Values& stored, const Values& inputs, ir::Reader& reader) const {
  return implementation_->predict(stored, inputs, reader, false);
}

double Step::take(const Batch& batch, double learning_rate, const std::function<void()>& meanwhile) {
  return implementation_->take(batch, learning_rate, meanwhile);
}

const Arrays& Step::stored_weights() const { return implementation_->stored_weights(); }
void Step::join(distributed::Group& replicas) { implementation_->join(replicas); }
size_t Step::prepare(const Batch& batch, bool accumulates) { return implementation_->prepare(batch, accumulates); }
const Batch& Step::upload(const Batch& batch) { return implementation_->upload(batch); }
StepState Step::state() const { return implementation_->state(); }
void Step::restore(const StepState& state) { implementation_->restore(state); }
void Step::accumulate(const Batch& batch) { implementation_->accumulate(batch, false); }
double Step::update(double learning_rate) { return implementation_->update(learning_rate); }
void Step::finish() { implementation_->finish(); }
Arrays Step::weights() const { return implementation_->weights(); }

}  // namespace burnish::train
