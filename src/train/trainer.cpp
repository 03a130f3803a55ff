#include "train/trainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "core/errors.h"
#include "graph/builder.h"
#include "model/adapt/adapter_file.h"
#include "model/exact_halves.h"
#include "runtime/transfer.h"

namespace burnish::train {
namespace {

using data::Purpose;

tasks::NamedValues forward_of(const Setup& setup, model::Trace& model, const ir::Values& inputs, Purpose purpose) {
  return setup.forward ? setup.forward(model, inputs, purpose) : setup.pipeline.forward(model, inputs, purpose);
}

}  // namespace

Trainer::Trainer(Setup setup, distributed::Group& replicas) : setup_(std::move(setup)), replicas_(replicas) {
  const Objective goal = objective();
  setup_.loader = {.target_names = setup_.loader.target_names};
  Arrays weights;
  for (const size_t position : setup_.trainable)
    weights.push_back(std::exchange(setup_.network.parameters[position].value, {}));
  if (replicas.is_one_process() && runtime::device_of(setup_.network.target) == nullptr)
    setup_.memory.shares = replicas.size();
  step_ = std::make_unique<Step>(goal, std::move(weights), setup_.rules, setup_.optimizer, setup_.network.target);
  step_->set_budget(setup_.memory);
  step_->join(replicas);
}

void Trainer::halve_frozen_weights() {
  constexpr size_t kLargeMatrix = 1 << 18, kLargeModel = 64 << 20;
  const runtime::Target& target = setup_.network.target;
  if (runtime::device_of(target) != nullptr || target.precision != "fp32" || setup_.memory.shares > 1 || setup_.forward)
    return;
  std::vector<Array*> matrices;
  size_t bytes = 0;
  for (model::Parameter& parameter : setup_.network.parameters) {
    Array& value = parameter.value;
    if (!value || value.rank() != 2 || value.bytes() < kLargeMatrix || !model::fits_bfloat16(value)) continue;
    matrices.push_back(&value);
    bytes += value.bytes();
  }
  if (bytes < kLargeModel) return;
  session_.reset();
  for (Array* matrix : matrices) *matrix = model::as_bfloat16(*matrix);
  setup_.memory.taken -= static_cast<double>(bytes) / 2;
  step_->set_budget(setup_.memory);
}

// A batch's last input is its samples' random keys, if the model draws, and its last target the terms' divisors, if
// they have their own. Batch norms that update their statistics add a last prediction; see
// importer::Tracing::statistics.
Objective Trainer::objective() const {
  const bool updates_statistics = std::ranges::any_of(setup_.rules, &WeightRule::is_statistic);
  const auto names = std::make_shared<std::vector<std::string>>();
  const auto predict = [this, names, updates_statistics](const ir::Values& weights, ir::Values inputs,
                                                         ir::Reader& reader) {
    model::Trace model(setup_.network, reader, setup_.trainable, weights);
    if (pipeline().draws()) {
      model.tracing.random_key = inputs.back();
      inputs.pop_back();
    }
    ir::Values statistics;
    if (updates_statistics) model.tracing.statistics = &statistics;
    const tasks::NamedValues outputs = forward_of(setup_, model, inputs, Purpose::Train);
    // The first trace is on one thread, and finds the names for all.
    for (auto output = std::next(outputs.begin(), std::ssize(*names)); output != outputs.end(); ++output)
      names->push_back(output->first);
    ir::Values predictions = tasks::values_in(outputs);
    if (!statistics.empty())
      predictions.push_back(std::accumulate(statistics.begin(), statistics.end(), ir::Value(), ir::accumulate));
    return predictions;
  };
  const auto loss = [this, names](const ir::Values& predictions, const ir::Values& targets) {
    const std::vector<tasks::LossTerm> terms = pipeline().task().loss(
        tasks::named(*names, predictions), tasks::named(setup_.loader.target_names, targets), Purpose::Train);
    ir::Values totals{{}, setup_.shares_divisor ? terms[0].count : ir::scalar(0, DType::Float32)};
    for (size_t i = 0; i < terms.size(); ++i) {
      ir::Value term = ir::convert(terms[i].sum, terms[0].sum.dtype());
      if (!setup_.shares_divisor)
        term = term * ir::convert(
                          ir::reshape(ir::slice(ir::slice(targets.back(), 0, 0, 1), 1, static_cast<int64_t>(i), 1), {}),
                          term.dtype());
      totals[0] = ir::accumulate(totals[0], term);
      if (terms.size() > 1) totals.push_back(term);
    }
    // The update divides every gradient by the count, and the statistics' changes must come through that as they are.
    if (predictions.size() > names->size()) {
      const ir::Value divisor = ir::maximum(ir::stop_gradient(ir::convert(totals[1], totals[0].dtype())),
                                            setup_.shares_divisor ? terms[0].least_divisor : 1);
      totals[0] = totals[0] + ir::convert(predictions.back(), totals[0].dtype()) * divisor;
    }
    return totals;
  };
  return {predict, loss, setup_.shares_divisor ? setup_.terms[0].least_divisor : 1,
          updates_statistics || setup_.couples_samples()};
}

// A row's key comes from the seed, the step and its sample's number, so it draws alike in any micro-batch. A sample may
// have several rows, as a pair of texts does.
const Batch& Trainer::with_extras(const feed::Batch& batch, int64_t step) {
  if (!pipeline().draws() && setup_.shares_divisor) return batch;  // NOLINT(bugprone-return-const-ref-from-parameter)
  extended_ = batch;
  const auto samples = std::ssize(batch.samples);
  if (pipeline().draws()) {
    std::seed_seq words{setup_.seed, setup_.seed >> 32, static_cast<uint64_t>(step)};
    const uint64_t base = std::mt19937_64(words)();
    const int64_t rows = batch.inputs.empty() || batch.inputs[0].rank() == 0 ? samples : batch.inputs[0].shape()[0];
    const int64_t each = rows > 0 && rows % samples == 0 ? rows / samples : 1;
    const Array& keys = extended_.inputs.emplace_back(Array::uninitialized({DType::UInt64, {each * samples}}));
    for (int64_t row = 0; row < keys.size(); ++row)
      keys.data<uint64_t>()[row] = base + batch.samples[row % samples] * each + row / samples;
  }
  if (!setup_.shares_divisor) {
    divisors_.resize(setup_.terms.size(), 1);
    const Array& inverses =
        extended_.targets.emplace_back(Array::uninitialized({DType::Float64, {samples, std::ssize(divisors_)}}));
    for (int64_t i = 0; i < inverses.size(); ++i) {
      const double divisor = divisors_[i % divisors_.size()];
      inverses.data<double>()[i] = divisor > 0 ? 1 / divisor : 0;
    }
  }
  return extended_;
}

StepMemory Trainer::prepare(const feed::Batch& batch, bool accumulates, const feed::Batch* largest, int64_t shapes) {
  if (!step_->is_prepared()) session_.reset();
  const Batch extended = largest != nullptr ? with_extras(*largest, steps_ + 1) : Batch();
  return step_->prepare(with_extras(batch, steps_ + 1), accumulates || !setup_.shares_divisor,
                        largest != nullptr ? &extended : nullptr, shapes);
}

// To train, it gives each term's count, which often needs only the targets. To score, it gives the sums after those.
std::vector<double> Trainer::totals_of(const feed::Batch& batch, Purpose purpose) const {
  const model::Session weights = session();
  const auto body = [pipeline = pipeline(), forward = setup_.forward, names = setup_.loader.target_names, purpose](
                        model::Trace& model, const ir::Values& all) {
    const ir::Values inputs = ir::part(all, 0, all.size() - names.size());
    const tasks::NamedValues outputs =
        forward ? forward(model, inputs, purpose) : pipeline.forward(model, inputs, purpose);
    const std::vector<tasks::LossTerm> terms =
        pipeline.task().loss(outputs, tasks::named(names, ir::part(all, inputs.size(), all.size())), purpose);
    ir::Values totals;
    for (const tasks::LossTerm& term : terms) totals.push_back(term.count);
    for (size_t i = 0; purpose == Purpose::Score && i < terms.size(); ++i) totals.push_back(terms[i].sum);
    return totals;
  };
  const auto program = weights.cached<model::Session::Program>(
      purpose == Purpose::Train ? "counts of the loss" : "totals of the loss", [&] { return weights.compile(body); });
  Arrays arrays = batch.inputs;
  arrays.insert(arrays.end(), batch.targets.begin(), batch.targets.end());
  Arrays results;
  weights.run(*program, arrays, results);
  std::vector<double> totals;
  for (const Array& result : results) totals.push_back(result.get<double>(0));
  return totals;
}

double Trainer::measure(const feed::Batch& batch) const {
  const std::vector<double> totals = totals_of(batch, Purpose::Score);
  double loss = 0;
  for (size_t i = 0; i < setup_.terms.size(); ++i) {
    const double divisor = std::max(totals[i], setup_.terms[i].least_divisor);
    loss += divisor > 0 ? totals[setup_.terms.size() + i] / divisor : 0;
  }
  return loss;
}

// One gradient serves all the terms, so each must be divided before it is differentiated.
void Trainer::count_divisors(const StepBatches& batches) {
  divisors_.assign(setup_.terms.size(), 0);
  for (size_t position = 0; position < batches.count; ++position)
    std::ranges::transform(divisors_, totals_of(batches.at(position), Purpose::Train), divisors_.begin(), std::plus());
  distributed::sum(replicas_, divisors_);
  for (size_t i = 0; i < divisors_.size(); ++i) divisors_[i] = std::max(divisors_[i], setup_.terms[i].least_divisor);
}

StepLoss Trainer::update_from(const StepBatches& batches, double learning_rate) {
  const int64_t number = steps_ + 1;
  // A fault in reading a batch names its own file, but one that the model finds names only a node.
  const auto feeding = [&](const auto& feed) {
    try {
      return feed();
    } catch (const InputError& error) {
      reject("the batch of step {} does not suit the model: {}; correct the data", number, error.what());
    }
  };
  if (!setup_.shares_divisor) count_divisors(batches);
  if (batches.count == 0) return step_->update(learning_rate);
  for (size_t position = 0; position + 1 < batches.count; ++position) {
    const Batch& batch = with_extras(batches.at(position), number);
    feeding([&] { step_->accumulate(batch); });
  }
  const auto upload_next = [&] {
    try {
      if (const feed::Batch* next = batches.following ? batches.following() : nullptr)
        uploaded_ = &step_->upload(with_extras(*next, number + 1));
    } catch (const InputError&) {
      uploaded_ = nullptr;  // its own step will meet the fault again, and report it
    }
  };
  const Batch* uploaded = std::exchange(uploaded_, nullptr);
  const Batch& last = uploaded != nullptr ? *uploaded : with_extras(batches.at(batches.count - 1), number);
  return feeding([&] { return step_->take(last, learning_rate, upload_next); });
}

Loss Trainer::step(const StepBatches& batches, double learning_rate) {
  if (!step_->is_prepared()) prepare(batches.at(0));
  try {
    const StepLoss means = update_from(batches, learning_rate);
    Loss loss{means[0]};
    for (size_t i = 1; i < means.size(); ++i) loss.terms[setup_.terms[i - 1].name] = means[i];
    steps_ += std::isfinite(loss.mean) ? 1 : 0;
    return loss;
  } catch (...) {
    step_->discard();
    throw;
  }
}

// Adam moves each parameter by about the rate, whatever its size. That wrecks a fitted model whose inputs are large.
double Trainer::tried_rate(const StepBatches& batches, const Notes& notes) {
  constexpr double kWrecks = 4, kHarms = 1.25, kSlack = 1e-4;
  constexpr int kMostTrials = 10;
  if (!setup_.tries_rate) return setup_.learning_rate;
  if (!step_->is_prepared()) prepare(batches.at(0));
  const StepBatches same{batches.count, batches.at};
  const StepState start = copied_state();
  const int64_t first_step = steps_;
  double rate = setup_.learning_rate;
  for (int trial = 0; trial < kMostTrials; ++trial, rate /= 10) {
    const double before = step(same, rate).mean;
    steps_ = first_step;
    const double after = step(same, 0).mean;
    restore(start, first_step);
    if (!std::isfinite(before) || after - before <= ((trial == 0 ? kWrecks : kHarms) - 1) * std::abs(before) + kSlack)
      break;
  }
  if (rate != setup_.learning_rate)
    note(notes, fmt::format("a step at the usual learning rate would make the model far worse, as it does where inputs "
                            "are large or weights small, so the rate is {:g}",
                            rate));
  return rate;
}

model::Session Trainer::session() const {
  if (!session_) {
    model::Network network = setup_.network;
    network.target.profile = nullptr;
    session_.emplace(std::move(network), setup_.trainable, step_->forms(), Arrays());
  }
  return session_->with(step_->stored_weights());
}

model::Session Trainer::snapshot() const {
  Arrays copies = step_->stored_weights();
  for (Array& weight : copies) {
    const Array copy = runtime::uninitialized_on(weight.device(), weight.type());
    runtime::transfer(copy, runtime::to_host(weight));
    weight = copy;
  }
  return session().with(std::move(copies));
}

Arrays Trainer::weights() const {
  Arrays weights = step_->stored_weights();
  const std::vector<model::StoredForm> forms = step_->forms();
  for (size_t i = 0; i < weights.size(); ++i) {
    const Array restored = forms[i].restore(runtime::to_host(weights[i]));
    weights[i] = restored.storage() == weights[i].storage() ? restored.copy() : restored;
  }
  return weights;
}

StepState Trainer::copied_state() const {
  StepState copy = state();
  for (Arrays& slot : copy.slots) {
    for (Array& array : slot) array = array.copy();
  }
  return copy;
}

void Trainer::restore(const StepState& state, int64_t steps) {
  step_->restore(state);
  steps_ = steps;
  uploaded_ = nullptr;
}

model::Network Trainer::finish(const Arrays& weights) {
  step_->finish();
  model::Network network = weights.empty() ? session().network() : session().structure();
  for (size_t i = 0; i < weights.size(); ++i) network.parameters[setup_.trainable[i]].value = weights[i];
  session_.reset();
  step_.reset();
  setup_.network.parameters.clear();
  for (model::Parameter& parameter : network.parameters)
    parameter.value = model::widened_to(parameter.info.type.dtype, parameter.value);
  model::finish_training(network, setup_.trainable);
  return network;
}

}  // namespace burnish::train
