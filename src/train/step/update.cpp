#include "train/step/update.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/builder.h"
#include "ops/adam.h"
#include "runtime/transfer.h"

namespace burnish::train {
namespace {

using ir::Value;
using ir::Values;

Value total_of(const Values& parts) { return std::accumulate(parts.begin(), parts.end(), Value(), ir::accumulate); }

// As PyTorch's clip_grad_norm_.
Value clipped_scale(const std::vector<Values>& gradients, const std::vector<WeightRule>& rules, const Value& scale,
                    double limit) {
  Value squares = ir::scalar(0, scale.dtype());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (rules[i].is_statistic) continue;
    const Value gradient = total_of(gradients[i]) * convert(scale, gradients[i][0].dtype());
    squares = squares + convert(sum(gradient * gradient), scale.dtype());
  }
  return scale * minimum(limit / (sqrt(squares) + 1e-6), 1);
}

}  // namespace

std::vector<std::string> state_names(const Optimizer& optimizer) {
  std::vector<std::string> names;
  if (optimizer.kind != Optimizer::Kind::Sgd) names = {"first_moment", "second_moment"};
  if (optimizer.momentum != 0) names.emplace_back("momentum");
  if (optimizer.average_decay > 0) names.emplace_back("average");
  return names;
}

Update::Update(const Optimizer& optimizer, const Arrays& weights, std::vector<WeightRule> rules,
               const std::vector<TableRows>& tables, const runtime::Target& target)
    : optimizer_(optimizer),
      rules_(std::move(rules)),
      slots_(1 + state_names(optimizer).size()),
      function_([this](const Values& inputs, ir::Reader&) { return build(inputs); }, target, overwrites()) {
  bool is_double = false;
  for (const Array& weight : weights) {
    inputs_.push_back(weight);
    for (size_t slot = 1; slot < slots_; ++slot) {
      inputs_.push_back(runtime::to_device(Array::zeros(weight.type()), weight.device()));
    }
    if (optimizer.average_decay > 0) runtime::transfer(inputs_.back(), weight);
    is_double = is_double || weight.dtype() == DType::Float64;
  }
  for (int i = 0; i < kScalars; ++i) inputs_.push_back(Array::scalar(0, is_double ? DType::Float64 : DType::Float32));
  for (const TableRows& table : tables) {
    tables_.push_back(table.weight());
    inputs_.push_back(table.states());
  }
}

Values Update::build(const Values& inputs) const {
  const size_t count = rules_.size();
  const Value* scalars = &inputs[count * slots_];
  std::vector<Values> gradients(count);
  for (size_t i = argument_count(), k = 0; i < inputs.size(); ++i, ++k) gradients[k % count].push_back(inputs[i]);
  const Value scale = optimizer_.clip > 0 ? clipped_scale(gradients, rules_, scalars[kInverseCount], optimizer_.clip)
                                          : scalars[kInverseCount];

  Values outputs;
  for (size_t i = 0; i < count; ++i) {
    const Value* slot = &inputs[i * slots_];
    const Value& weight = slot[0];
    const auto fit = [&](const Value& value) { return convert(value, weight.dtype()); };
    const double decay = rules_[i].decays ? optimizer_.weight_decay : 0;
    Values results;
    const auto for_this_weight = [&](const Value& rate) {
      return rules_[i].rate_factor == 1 ? rate : rate * rules_[i].rate_factor;
    };
    const Value rate = for_this_weight(scalars[kLearningRate]);
    if (rules_[i].is_statistic) {
      results.assign(slot, slot + slots_);
      results[0] = weight - total_of(gradients[i]) * fit(scalars[kInverseCount]);
    } else if (optimizer_.kind == Optimizer::Kind::Sgd) {
      Value direction = total_of(gradients[i]) * fit(scale);
      if (decay != 0) direction = direction + decay * weight;
      if (optimizer_.momentum != 0) direction = optimizer_.momentum * slot[1] + direction;
      results = {weight - fit(rate) * direction, direction};
    } else {
      const bool decouples = optimizer_.kind == Optimizer::Kind::AdamW;
      Values operands{weight,
                      slot[1],
                      slot[2],
                      fit(scale),
                      ir::scalar(decouples ? 0 : decay, weight.dtype()),
                      decouples && decay != 0 ? fit(1 - decay * rate) : ir::scalar(1, weight.dtype()),
                      fit(for_this_weight(scalars[kStepSize])),
                      fit(scalars[kDeviationScale])};
      operands.insert(operands.end(), gradients[i].begin(), gradients[i].end());
      const auto table = std::ranges::find(tables_, i);
      if (table != tables_.end()) operands.push_back(scalars[kScalars + (table - tables_.begin())]);
      results = ir::apply(std::make_shared<const ir::AdamUpdate>(optimizer_.beta1, optimizer_.beta2, optimizer_.epsilon,
                                                                 table != tables_.end()),
                          operands);
    }
    results.resize(slots_);
    if (optimizer_.average_decay > 0)
      results.back() = slot[slots_ - 1] + (results[0] - slot[slots_ - 1]) * fit(scalars[kAverageShare]);
    outputs.insert(outputs.end(), results.begin(), results.end());
  }
  return outputs;
}

std::vector<int> Update::overwrites() const {
  std::vector<int> numbers(rules_.size() * slots_);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Values Update::weights_among(const Values& arguments) const {
  Values weights;
  for (size_t i = 0; i < rules_.size(); ++i) weights.push_back(arguments[i * slots_]);
  return weights;
}

Values Update::trace(Values arguments, const Values& gradients, const Value& loss, const Value& count) const {
  Value& inverse_count = arguments[rules_.size() * slots_ + kInverseCount];
  inverse_count = 1 / convert(count, inverse_count.dtype());
  arguments.insert(arguments.end(), gradients.begin(), gradients.end());
  const Value applies = logical_and(ir::greater(count, 0), ir::less(abs(loss), INFINITY));
  Values slots = build(arguments);
  for (size_t i = 0; i < slots.size(); ++i) slots[i] = select(applies, slots[i], arguments[i]);
  return slots;
}

std::span<const Array> Update::arguments(double learning_rate) {
  const auto step = static_cast<double>(steps_ + 1);
  const Array* scalars = &inputs_[rules_.size() * slots_];
  scalars[kLearningRate].set(0, learning_rate);
  scalars[kStepSize].set(0, learning_rate / (1 - std::pow(optimizer_.beta1, step)));
  scalars[kDeviationScale].set(0, 1 / std::sqrt(1 - std::pow(optimizer_.beta2, step)));
  // The decay warms up, so that a short run's average is not mostly the weights that it began with.
  scalars[kAverageShare].set(0, 1 - std::min(optimizer_.average_decay, (1 + step) / (10 + step)));
  return {inputs_.data(), argument_count()};
}

void Update::apply(const std::vector<const Arrays*>& gradients, double count, double learning_rate) {
  const size_t weights = rules_.size();
  arguments(learning_rate)[weights * slots_ + kInverseCount].set(0, 1 / count);
  ++steps_;
  size_t next = argument_count();
  inputs_.resize(next + gradients.size() * weights);
  for (const Arrays* replica : gradients) {
    for (size_t i = 0; i < weights; ++i) inputs_[next++] = (*replica)[i];
  }
  function_.run(inputs_, outputs_);
}

}  // namespace burnish::train
