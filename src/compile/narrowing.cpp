#include "compile/narrowing.h"

#include <algorithm>
#include <ranges>

#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/op_kinds.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::compile {
namespace {

using namespace ir;

Need part_taken_by(const Node& node) {
  const auto* op = node.as<Slice>();
  if (op == nullptr || node.types()[0].size() == 0) return std::nullopt;
  const Shape& shape = node.inputs()[0].shape();
  const auto axis = sole_cut_axis(op->region, shape);
  if (!axis || op->region.lengths[*axis] == shape[*axis]) return std::nullopt;
  return Part{shape[*axis], element_count(shape, *axis + 1, std::ssize(shape)), op->region.starts[*axis],
              op->region.lengths[*axis]};
}

// True if `rebuild` can make the node compute only that part of its first result.
bool can_narrow(const Node& node, const Part& part) {
  const int64_t axis = *part.axis_in(node.types()[0].shape);
  if (node.as<Reshape>() != nullptr) return part.axis_in(node.inputs()[0].shape()).has_value();
  if (node.as<MatMul>() != nullptr) return axis + 2 == node.types()[0].rank();
  if (const auto* op = node.as<Concat>()) return axis != op->axis;
  if (const auto* op = node.as<SumPool>()) return axis == 0 && !op->spreads && node.inputs().size() == 1;
  if (node.as<MaxPool>() != nullptr) return axis == 0;
  return is_one_of<Elementwise, Convert, Softmax, LayerNorm, Transpose, Broadcast, Reduce, Convolution>(node.op());
}

// The node on narrowed operands. Some ops hold a shape of their own.
Values rebuild(const Node& node, const Values& inputs, const Shape& shape) {
  if (node.as<Reshape>() != nullptr) return {reshape(inputs[0], shape)};
  if (node.as<Broadcast>() != nullptr) return {broadcast_to(inputs[0], shape)};
  if (const auto* pool = node.as<SumPool>()) return {sum_pool(inputs[0], pool->window)};
  if (const auto* op = node.as<Convolution>()) {
    ConvGeometry geometry = op->geometry;
    geometry.x[0] = geometry.y[0] = shape[0];
    return {make<Convolution>(inputs, op->direction, geometry)};
  }
  return ir::apply(node.shared_op(), inputs);
}

}  // namespace

std::optional<int64_t> sole_cut_axis(const ir::Region& region, const Shape& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Region stretch = Region::whole(shape);
    stretch.starts[axis] = region.starts[axis];
    stretch.lengths[axis] = region.lengths[axis];
    if (stretch == region) return axis;
  }
  return std::nullopt;
}

ir::Values narrow(const ir::Values& outputs, const std::vector<Need>& output_needs, const Cut& cut) {
  // From the outputs back: the one part that all readers of a value want, and what each narrowed node asks in turn.
  std::unordered_map<Value, Need> wanted;
  std::unordered_map<const Node*, std::vector<Need>> asks;
  const auto want = [&](const Value& value, const Need& need) {
    if (const auto [known, is_first] = wanted.emplace(value, need); !is_first && known->second != need)
      known->second.reset();
  };
  const auto order = topological_order(outputs);
  const auto takes_part = [](const NodePtr& node) { return part_taken_by(*node).has_value(); };
  if (std::ranges::none_of(output_needs, &Need::has_value) && std::ranges::none_of(order, takes_part)) return outputs;
  for (size_t i = 0; i < outputs.size(); ++i) want(outputs[i], output_needs[i]);
  for (const NodePtr& node : order | std::views::reverse) {
    Need& own = wanted[{node, 0}];
    for (int index = 1; index < std::ssize(node->types()); ++index) {
      if (const auto other = wanted.find({node, index}); other != wanted.end()) own = other->second = std::nullopt;
    }
    std::vector<Need> needs = own && can_narrow(*node, *own) ? needs_for({node, 0}, *own) : std::vector<Need>();
    if (needs.empty()) own.reset();
    if (const Need taken = part_taken_by(*node)) needs = {taken};
    for (size_t i = 0; i < node->inputs().size(); ++i) want(node->inputs()[i], needs.empty() ? std::nullopt : needs[i]);
    if (!needs.empty()) asks[node.get()] = std::move(needs);
  }

  Values results = rewrite(outputs, [&](const NodePtr& node, Values inputs) -> Values {
    const auto needs = asks.find(node.get());
    if (needs == asks.end()) return {};
    if (node->as<Slice>() != nullptr) return wanted.at(node->inputs()[0]) ? inputs : Values{};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (needs->second[i] && !wanted.at(node->inputs()[i])) inputs[i] = cut(inputs[i], *needs->second[i]);
    }
    return rebuild(*node, inputs, wanted.at({node, 0})->narrowed(node->types()[0].shape));
  });
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (output_needs[i] && !wanted.at(outputs[i])) results[i] = cut(results[i], *output_needs[i]);
  }
  return results;
}

}  // namespace burnish::compile
