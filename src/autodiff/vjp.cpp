#include "autodiff/vjp.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "autodiff/jvp.h"
#include "core/errors.h"
#include "graph/elementwise.h"
#include "graph/graph.h"
#include "graph/leaves.h"
#include "graph/linear.h"

namespace burnish::ir {
namespace {

/// Gives the cotangents of a node's flagged operands from those of its results.
using Pullback = Values (*)(const NodePtr& node, const std::vector<bool>& active, const Values& cotangents);

bool is_present(const Value& value) { return static_cast<bool>(value); }

// Walks back from the outputs over the nodes that depend on the inputs, and sums what reaches each value.
Values sweep(const std::vector<NodePtr>& order, const Values& outputs, const Values& inputs, const Values& cotangents,
             Pullback pullback) {
  const std::unordered_set<Value> sources(inputs.begin(), inputs.end());
  std::unordered_set<Value> active = sources;
  const auto is_active = [&](const Value& value) {
    return value && active.contains(value) && is_inexact(value.dtype());
  };
  std::vector<NodePtr> dependent;
  for (const NodePtr& node : order) {
    if (std::ranges::none_of(node->inputs(), is_active)) continue;
    dependent.push_back(node);
    for (const Value& output : outputs_of(node)) active.insert(output);
  }

  std::unordered_map<Value, Value> totals;
  const auto add = [&](const Value& value, const Value& cotangent) {
    if (cotangent && is_active(value)) totals[value] = accumulate(totals[value], cotangent);
  };
  for (size_t i = 0; i < outputs.size(); ++i) add(outputs[i], cotangents[i]);
  for (const NodePtr& node : dependent | std::views::reverse) {
    Values incoming = outputs_of(node);
    for (Value& value : incoming) value = sources.contains(value) ? Value() : totals[value];
    if (std::ranges::none_of(incoming, is_present)) continue;
    const OriginScope scope(*node);
    std::vector<bool> flags;
    for (const Value& input : node->inputs()) flags.push_back(is_active(input));
    const Values outgoing = pullback(node, flags, incoming);
    for (size_t i = 0; i < flags.size(); ++i) add(node->inputs()[i], outgoing[i]);
  }

  Values result = inputs;
  for (Value& value : result) value = totals[value];
  return result;
}

Values transpose_node(const NodePtr& node, const std::vector<bool>& linear, const Values& cotangents) {
  return node->op().transpose(node->inputs(), linear, cotangents);
}

// The node's own shortcut, else reverse mode through its decomposition, else its forward rule transposed.
Values pull_back_node(const NodePtr& node, const std::vector<bool>& active, const Values& cotangents) {
  const Values& inputs = node->inputs();
  if (Values direct = node->op().backward(inputs, outputs_of(node), active, cotangents); !direct.empty()) return direct;

  const Values fresh = parameters(types_of(inputs));
  Values chosen(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (active[i]) chosen[i] = fresh[i];
  }
  if (const Values parts = node->op().decompose(fresh); !parts.empty()) {
    return substitute(transposed_jvp(parts, chosen, cotangents), fresh, inputs);
  }
  const Values tangents = node_jvp(node, chosen);
  const auto is_primal = [&](const NodePtr& other) {
    return other == node || std::ranges::any_of(inputs, [&](const Value& input) { return input.node() == other; });
  };
  return sweep(topological_order(tangents, is_primal), tangents, chosen, cotangents, transpose_node);
}

Values conjugated(Values values) {
  for (Value& value : values) {
    if (value) value = conj(value);
  }
  return values;
}

}  // namespace

Values transposed_jvp(const Values& outputs, const Values& inputs, const Values& cotangents) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (cotangents[i] && cotangents[i].type() != outputs[i].type()) {
      reject("a cotangent of {} was given for {}", to_string(cotangents[i].type()), to_string(outputs[i].type()));
    }
  }
  return sweep(topological_order(outputs), outputs, inputs, cotangents, pull_back_node);
}

Values vjp(const Values& outputs, const Values& inputs, const Values& cotangents) {
  return conjugated(transposed_jvp(outputs, inputs, conjugated(cotangents)));
}

Values gradients(const Value& loss, const Values& inputs) {
  if (loss.size() != 1 || !is_float(loss.dtype())) {
    reject("a gradient needs one real number, not {}; sum it first", to_string(loss.type()));
  }
  Values result = vjp({loss}, inputs, {full(loss.type(), 1)});
  for (size_t i = 0; i < inputs.size(); ++i) result[i] = or_zeros(result[i], inputs[i].type());
  return result;
}

}  // namespace burnish::ir
