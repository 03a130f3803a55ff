#include "train/criteria.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/softmax.h"

namespace burnish::train {
namespace {

using ir::ClassOptions;
using ir::Losses;
using ir::Value;

constexpr double kLeastProbability = 1e-30;

// Skips views, and conversions from one float to another.
Value source_of(Value value) {
  while (value.made_by<ir::View>() != nullptr ||
         (value.made_by<ir::Convert>() != nullptr && is_float(value.input(0).dtype()))) {
    value = Value(value.input(0));
  }
  return value;
}

bool is_softmax(const Value& value) {
  const auto* softmax = value.made_by<ir::Softmax>();
  return softmax != nullptr && !softmax->logarithm;
}

// scikit-learn gives two classes as 1 - p and p.
Value logit_of_both_outcomes(const Value& prediction) {
  if (prediction.made_by<ir::Concat>() == nullptr || prediction.node()->inputs().size() != 2 || prediction.dim(-1) != 2)
    return {};
  const Value& no = prediction.input(0);
  const Value& yes = prediction.input(1);
  const bool is_complement = ir::is(no, ir::Fn::Sub) && no.input(1) == yes && ir::uniform_value(no.input(0)) == 1.0;
  return is_complement && yes.dim(-1) == 1 ? logits_behind_sigmoid(yes) : Value();
}

bool comes_from(const Value& value, bool (*test)(const Value&), int steps) {
  const auto does = [&](const Value& input) { return comes_from(input, test, steps - 1); };
  return test(value) || (steps > 0 && std::ranges::any_of(value.node()->inputs(), does));
}

// Positive scores over their sum: a softmax spelled out, or one-against-the-rest probabilities.
bool is_normalized(const Value& prediction) {
  const auto is_positive = [](const Value& value) {
    return ir::is(value, ir::Fn::Exp) || ir::is(value, ir::Fn::Sigmoid);
  };
  const auto is_sum = [](const Value& value) {
    const auto* reduce = value.made_by<ir::Reduce>();
    return reduce != nullptr && reduce->fn == ir::Fn::Add && reduce->axes == Axes{value.rank() - 1};
  };

  return ir::is(prediction, ir::Fn::Div) && comes_from(prediction.input(0), is_positive, 3) &&
         prediction.input(0).made_by<ir::MatMul>() == nullptr && comes_from(prediction.input(1), is_sum, 3);
}

Losses cross_entropy(const Value& x, const Value& y, const ClassOptions& options) {
  return ir::cross_entropy(logits_of(x).first, y, options);
}

Losses binary_cross_entropy(const Value& x, const Value& y, const ClassOptions&) {
  if (const Value logits = logits_behind_sigmoid(x)) {
    return Losses::counted(ir::binary_cross_entropy_with_logits(logits, y));
  }
  return Losses::counted(is_probability(x) ? ir::binary_cross_entropy(x, y)
                                           : ir::binary_cross_entropy_with_logits(x, y));
}

template <auto each, double... parameters>
Losses mean_of(const Value& x, const Value& y, const ClassOptions&) {
  return Losses::counted(each(x, y, parameters...));
}

constexpr auto kCriteria = std::to_array<Criterion>({
    {"cross-entropy", Targets::Classes, cross_entropy},
    {"nll", Targets::Classes, ir::negative_log_likelihood},
    {"mse", Targets::Numbers, mean_of<ir::squared_error>},
    {"l1", Targets::Numbers, mean_of<ir::absolute_error>},
    {"huber", Targets::Numbers, mean_of<ir::huber, 1.0>},
    {"smooth-l1", Targets::Numbers, mean_of<ir::huber, 1.0>},
    {"bce", Targets::Probabilities, binary_cross_entropy},
    {"kl-div", Targets::Numbers, mean_of<ir::kl_divergence>},
    {"margin", Targets::Signs, mean_of<ir::hinge, 1.0>},
    {"soft-margin", Targets::Signs, mean_of<ir::soft_margin>},
    {"multi-label-margin", Targets::Flags, mean_of<ir::multi_label_margin>},
    {"next-token", Targets::Classes, cross_entropy, Source::NextTokens},
    {"contrastive", Targets::Classes, cross_entropy, Source::Pairs},
});

}  // namespace

std::span<const Criterion> all_criteria() { return kCriteria; }

const Criterion& criterion_named(std::string_view name) {
  const auto* found = std::ranges::find(kCriteria, name, &Criterion::name);
  if (found != kCriteria.end()) return *found;
  std::string known;
  for (const Criterion& criterion : kCriteria) known += fmt::format("{}{}", known.empty() ? "" : ", ", criterion.name);
  reject("there is no loss named '{}'; choose from {}", name, known);
}

std::pair<Value, std::string_view> logits_of(const Value& prediction) {
  Value source = prediction;
  while (source.made_by<ir::Convert>() != nullptr || source.made_by<ir::Reshape>() != nullptr) {
    source = Value(source.input(0));
  }
  if (const auto* softmax = source.made_by<ir::Softmax>(); softmax != nullptr && source.dim(-1) == prediction.dim(-1)) {
    return {ir::convert(ir::reshape(source.input(0), prediction.shape()), prediction.dtype()),
            softmax->logarithm ? "LogSoftmax" : "Softmax"};
  }
  if (const Value logits = logits_behind_sigmoid(prediction)) return {logits, "Sigmoid"};
  if (const Value logit = logit_of_both_outcomes(prediction))
    return {ir::concat({ir::zeros(logit.type()), logit}, -1), "Sigmoid"};
  if (is_normalized(prediction)) return {ir::log(ir::maximum(prediction, kLeastProbability)), "a division by the sum"};
  return {prediction, {}};
}

Value logits_behind_sigmoid(const Value& prediction) {
  const Value source = source_of(prediction);
  return ir::is(source, ir::Fn::Sigmoid) ? ir::substitute({prediction}, {source}, {source.input(0)})[0] : Value();
}

bool is_probability(const Value& prediction) {
  const Value source = source_of(prediction);
  if (ir::is(source, ir::Fn::Clamp)) {
    return ir::uniform_value(source.input(1)).value_or(-1) >= 0 && ir::uniform_value(source.input(2)).value_or(2) <= 1;
  }
  return ir::is(source, ir::Fn::Sigmoid) || is_softmax(source);
}

}  // namespace burnish::train
