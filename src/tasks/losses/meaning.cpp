#include "tasks/losses/meaning.h"

#include <algorithm>
#include <cmath>

#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/op_kinds.h"
#include "ops/softmax.h"
#include "runtime/function.h"

namespace burnish::tasks {
namespace {

using ir::Fn;
using ir::Value;

Value without_views(Value value) {
  while (value.made_by<ir::View>() != nullptr || value.made_by<ir::Convert>() != nullptr) value = Value(value.input(0));
  return value;
}

// The z of 1 / (1 + exp(-z)), or of a Sigmoid.
Value sigmoid_operand(const Value& value) {
  if (ir::is(value, Fn::Sigmoid)) return value.input(0);
  if (!ir::is(value, Fn::Div) || ir::uniform_value(value.input(0)) != 1.0 || !ir::is(value.input(1), Fn::Add))
    return {};
  for (const size_t side : {0, 1}) {
    const Value& term = value.input(1).input(side);
    if (ir::is(term, Fn::Exp) && ir::uniform_value(value.input(1).input(1 - side)) == 1.0) return -term.input(0);
  }
  return {};
}

// Positive scores over their sum: a softmax spelled out, or one-against-the-rest probabilities.
bool is_share_of_sum(const Value& value) {
  if (!ir::is(value, Fn::Div)) return false;
  Value total = without_views(value.input(1));
  while (ir::is(total, Fn::Add) || ir::is(total, Fn::Max) || ir::is(total, Fn::Select))
    total = without_views(total.input(total.node()->inputs().size() == 3 ? 2 : 0));
  const auto* sum = total.made_by<ir::Reduce>();
  if (sum == nullptr || sum->fn != Fn::Add) return false;
  const Value scores = without_views(value.input(0));
  const Value summed = without_views(total.input(0));
  const bool is_same = summed == scores || (ir::is(summed, Fn::Abs) && without_views(summed.input(0)) == scores);
  return is_same && (ir::is(scores, Fn::Exp) || ir::is(scores, Fn::Sigmoid));
}

// scikit-learn gives two classes as 1 - p and p.
Value logit_of_both_outcomes(const Value& value) {
  if (value.made_by<ir::Concat>() == nullptr || value.node()->inputs().size() != 2 || value.dim(-1) != 2) return {};
  const Value& no = value.input(0);
  const Value& yes = value.input(1);
  const bool is_complement = ir::is(no, Fn::Sub) && no.input(1) == yes && ir::uniform_value(no.input(0)) == 1.0;
  const Value logit = is_complement && yes.dim(-1) == 1 ? sigmoid_operand(without_views(yes)) : Value();
  return logit && logit.size() == yes.size() ? ir::reshape(logit, yes.shape()) : Value();
}

bool is_unit_clamp(const Value& value) {
  return ir::is(value, Fn::Clamp) && ir::uniform_value(value.input(1)).value_or(-1) >= 0 &&
         ir::uniform_value(value.input(2)).value_or(2) <= 1;
}

Meaning meaning_of_node(const Value& value) {
  if (const auto* softmax = value.made_by<ir::Softmax>())
    return softmax->logarithm ? Meaning::LogProbabilities : Meaning::Softmax;
  if (is_share_of_sum(value) || logit_of_both_outcomes(value)) return Meaning::Softmax;
  return sigmoid_operand(value) ? Meaning::Sigmoids : Meaning::Logits;
}

// The last softmax or sigmoid, if the output depends on the model's inputs and weights through that alone.
Value last_activation(const Value& output) {
  const auto is_activation = [](const ir::NodePtr& node) { return meaning_of_node({node, 0}) != Meaning::Logits; };
  if (is_activation(output.node())) return output;
  Value found;
  for (const ir::NodePtr& node : ir::topological_order({output}, is_activation)) {
    if (node->inputs().empty() && !node->is_static()) return {};
    for (const Value& input : node->inputs()) {
      if (input.node()->is_static() || !is_activation(input.node())) continue;
      if (found && found != input) return {};
      found = input;
    }
  }
  return found;
}

// What the nodes after the activation make of one probability in all of its places: it, its logarithm, or an equal
// share; or of its logarithm, the probability again. Absent for anything else.
std::optional<Meaning> meaning_after(const Value& output, const Value& activation) {
  constexpr double kRounding = 0.02;  // of 8-bit probabilities
  const runtime::Function tail(
      [&](const ir::Values& given, ir::Reader&) { return ir::substitute({output}, {activation}, given); },
      {.threads = 1});
  const bool is_logarithm = meaning_of_node(activation) == Meaning::LogProbabilities;
  bool keeps = true;
  bool logs = !is_logarithm;
  bool exponentiates = is_logarithm;
  bool shares = !is_logarithm && output.rank() > 1 && output.dim(-1) > 1;
  for (const double probability : {0.3, 0.6}) {
    const double given = is_logarithm ? std::log(probability) : probability;
    const Array filled = Array::uninitialized(activation.type());
    for (int64_t i = 0; i < filled.size(); ++i) filled.set(i, given);
    for (const double got : tail({filled})[0].to_vector<double>()) {
      keeps = keeps && std::abs(got - given) < kRounding;
      logs = logs && std::abs(got - std::log(probability)) < 2 * kRounding;
      exponentiates = exponentiates && std::abs(got - probability) < kRounding;
      shares = shares && std::abs(got * static_cast<double>(output.dim(-1)) - 1) < kRounding;
    }
  }
  if (keeps) return meaning_of_node(activation);
  if (logs) return Meaning::LogProbabilities;
  return shares || exponentiates ? std::optional(Meaning::Softmax) : std::nullopt;
}

// The output with `replacement` in the activation's place, through the views between them and past the arithmetic that
// only rounds. Absent if anything else lies between, such as a mean.
Value through_views(const Value& value, const Value& activation, const Value& replacement) {
  if (value == activation) return replacement;
  const ir::Values& inputs = value.node()->inputs();
  const auto data = std::ranges::find_if(inputs, [](const Value& input) { return !input.node()->is_static(); });
  if (data == inputs.end() || !ir::is_one_of<ir::View, ir::Elementwise, ir::Convert>(value.node()->op())) return {};
  const Value inner = through_views(*data, activation, replacement);
  return inner && value.made_by<ir::View>() != nullptr ? ir::reapply(value.node(), {inner})[0] : inner;
}

Value log_of_probability(const Value& probability) {
  constexpr double kLeastProbability = 1e-30;
  return ir::log(ir::maximum(probability, kLeastProbability));
}

}  // namespace

Meaning meaning_of(const Value& output) {
  if (const Value activation = last_activation(output)) {
    if (without_views(output) == activation) return meaning_of_node(activation);
    if (const std::optional<Meaning> meaning = meaning_after(output, activation)) return *meaning;
  }
  return is_unit_clamp(without_views(output)) ? Meaning::Probabilities : Meaning::Logits;
}

std::string_view ending_of(Meaning meaning) {
  return meaning == Meaning::Softmax            ? "Softmax"
         : meaning == Meaning::Sigmoids         ? "Sigmoid"
         : meaning == Meaning::LogProbabilities ? "LogSoftmax"
                                                : "";
}

Value as_class_logits(const Value& output, Meaning meaning) {
  if (meaning == Meaning::Logits) return output;
  const Value activation = meaning == Meaning::Probabilities ? Value() : last_activation(output);
  Value logits;
  if (activation && activation.made_by<ir::Softmax>() != nullptr) {
    // Where the softmax's axis is not surely the output's last, its logarithm is right for any.
    const bool is_last = without_views(output) == activation && output.shape() == activation.shape() &&
                         output.made_by<ir::Transpose>() == nullptr;
    logits = is_last ? activation.input(0) : ir::log_softmax(activation.input(0), -1);
  } else if (const Value logit = activation ? logit_of_both_outcomes(activation) : Value()) {
    logits = ir::concat({ir::zeros(logit.type()), logit}, -1);
  } else if (activation && meaning == Meaning::Sigmoids) {
    logits = sigmoid_operand(activation);
  }
  if (const Value exact = logits ? through_views(output, activation, logits) : Value())
    return ir::convert(exact, output.dtype());
  return meaning == Meaning::LogProbabilities ? output : log_of_probability(output);
}

Value as_binary_logits(const Value& output, Meaning meaning) {
  constexpr double kTiny = 1e-12;  // keeps the logit of 0 and of 1 finite, as PyTorch's loss is
  if (meaning == Meaning::Logits) return output;
  if (const Value activation = last_activation(output);
      activation && meaning != Meaning::Softmax && sigmoid_operand(activation)) {
    if (const Value exact = through_views(output, activation, sigmoid_operand(activation)))
      return ir::convert(exact, output.dtype());
  }
  const Value probability = meaning == Meaning::LogProbabilities ? ir::exp(output) : output;
  return ir::log(probability + kTiny) - ir::log(ir::maximum(1 - probability, 0) + kTiny);
}

bool ends_in_dense_layer(Value value) {
  while (value.made_by<ir::MatMul>() == nullptr) {
    if (!ir::is_one_of<ir::Elementwise, ir::Convert, ir::Reshape, ir::Softmax>(value.node()->op())) return false;
    const ir::Values& inputs = value.node()->inputs();
    const auto data =
        std::ranges::find_if(inputs, [](const Value& input) { return input.made_by<ir::Broadcast>() == nullptr; });
    if (data == inputs.end() || data->rank() == 0 || data->dim(-1) != value.dim(-1)) return false;
    value = Value(*data);
  }
  return true;
}

}  // namespace burnish::tasks
