#include <algorithm>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"

namespace burnish::compile {
namespace {

using namespace ir;

// Keeps a broadcast outermost, where later passes look for it.
Value reorder(const Value& x, const Axes& order) {
  if (x.made_by<Broadcast>() == nullptr) return transpose(x, order);
  return broadcast_to(transpose(x.input(0), order), permuted(x.shape(), order));
}

// Work with nothing but numbers moves before a chain of reshapes and transposes, where its operand is dense.
Value before_views(const Node& node, const Values& inputs) {
  const auto varies = [](const Value& input) { return !uniform_value(input); };
  if (node.as<Elementwise>() == nullptr || std::ranges::count_if(inputs, varies) != 1) return {};
  // The chain is built again after the work, so with no limit it would grow with every layer.
  constexpr size_t kLongestChain = 8;
  std::vector<OpPtr> views;
  Value source = *std::ranges::find_if(inputs, varies);
  for (; source.made_by<Reshape>() != nullptr || source.made_by<Transpose>() != nullptr; source = source.input(0)) {
    if (views.size() == kLongestChain) return {};
    views.push_back(source.node()->shared_op());
  }
  if (views.size() < 2 || !is_float(source.dtype())) return {};
  Values operands;
  for (const Value& input : inputs)
    operands.push_back(varies(input) ? source : full({input.dtype(), source.shape()}, *uniform_value(input)));
  Value result = ir::apply(node.shared_op(), operands)[0];
  for (; !views.empty(); views.pop_back()) result = ir::apply(views.back(), {result})[0];
  return result;
}

Values sink(const NodePtr& node, const Values& inputs) {
  if (const Value moved = before_views(*node, inputs)) return {moved};
  // The first operand that is a whole computed tensor sets the layout.
  const auto leader = std::ranges::find_if(
      inputs, [](const Value& input) { return input.made_by<Broadcast>() == nullptr && !input.node()->is_static(); });
  const auto* leading = leader == inputs.end() ? nullptr : leader->made_by<Transpose>();
  if (leading == nullptr) return {};
  const Axes& order = leading->order;
  const Axes inverse = inverse_permutation(order);
  const auto operands = [&] {
    Values values;
    for (const Value& input : inputs) values.push_back(reorder(input, inverse));
    return values;
  };

  Value result;
  if (node->as<Transpose>() != nullptr) return {transpose(inputs[0], node->as<Transpose>()->order)};
  if (node->as<Elementwise>() != nullptr || node->as<Convert>() != nullptr) {
    result = ir::apply(node->shared_op(), operands())[0];
  } else if (const auto* reduction = node->as<Reduce>()) {
    result = reduce(reduction->fn, leader->input(0), permuted(order, reduction->axes), true);
  } else if (const auto* part = node->as<Slice>()) {
    result = slice(leader->input(0), part->region.transposed(inverse));
  } else if (const auto* padding = node->as<Embed>()) {
    result = embed(leader->input(0), padding->region.transposed(inverse), permuted(padding->shape, inverse));
  } else if (const auto* joined = node->as<Concat>()) {
    result = concat(operands(), order[joined->axis]);
  } else if (const auto* lookup = node->as<Gather>();
             lookup != nullptr && leader == inputs.begin() && inputs[1].rank() == 1) {
    result = gather(leader->input(0), inputs[1], order[lookup->axis]);
  } else {
    return {};
  }
  return {transpose(result, order)};
}

}  // namespace

ir::Values sink_transposes(const ir::Values& outputs) { return ir::rewrite(outputs, sink); }

}  // namespace burnish::compile
