#include <ranges>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::compile {
namespace {

using namespace ir;

// Part of a value. Seen as [outer, length, inner] in row-major order, it is `count` of the middle from `start`.
// A reshape does not change this description.
struct Part {
  int64_t length, inner, start, count;
  bool operator==(const Part&) const = default;

  // The axis that holds the middle, if one does.
  std::optional<int64_t> axis_in(const Shape& shape) const {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const int64_t after = element_count(shape, axis + 1, std::ssize(shape));
      if (inner % after == 0 && shape[axis] * after % (length * inner) == 0) return axis;
    }
    return std::nullopt;
  }

  Shape narrowed(Shape shape) const {
    int64_t& cut = shape[*axis_in(shape)];
    cut = cut / length * count;
    return shape;
  }

  // The same stretch of an axis, where that axis is `to_axis` of `to`.
  Part moved(const Shape& from, const Shape& to, int64_t to_axis) const {
    const int64_t within = inner / element_count(from, *axis_in(from) + 1, std::ssize(from));
    return {length, within * element_count(to, to_axis + 1, std::ssize(to)), start, count};
  }

  Value cut_from(const Value& x) const {
    return reshape(slice(reshape(x, {-1, length, inner}), 1, start, count), narrowed(x.shape()));
  }
};

// Absent for the whole value.
using Need = std::optional<Part>;

Need part_taken_by(const Node& node) {
  const auto* op = node.as<Slice>();
  if (op == nullptr || node.types()[0].size() == 0) return std::nullopt;
  const Shape& shape = node.inputs()[0].shape();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Region region = Region::whole(shape);
    region.starts[axis] = op->region.starts[axis];
    region.lengths[axis] = op->region.lengths[axis];
    if (region == op->region && region.lengths[axis] < shape[axis]) {
      return Part{shape[axis], element_count(shape, axis + 1, std::ssize(shape)), region.starts[axis],
                  region.lengths[axis]};
    }
  }
  return std::nullopt;
}

// What each operand must give for a part of the first result. Empty if the node cannot compute just that.
std::vector<Need> needs_for(const Node& node, const Part& part) {
  const Shape& shape = node.types()[0].shape;
  if (node.inputs().empty() || node.inputs()[0].size() == 0) return {};
  const int64_t axis = *part.axis_in(shape);
  const Shape& first = node.inputs()[0].shape();
  std::vector<Need> needs(node.inputs().size());
  if (node.as<Elementwise>() != nullptr || node.as<Convert>() != nullptr) {
    needs.assign(needs.size(), part);
  } else if ((node.as<Reshape>() != nullptr && part.axis_in(first)) ||
             ((node.as<Softmax>() != nullptr || node.as<LayerNorm>() != nullptr) && axis + 1 < std::ssize(shape))) {
    needs[0] = part;
  } else if (const auto* op = node.as<Transpose>()) {
    needs[0] = part.moved(shape, first, op->order[axis]);
  } else if (node.as<Broadcast>() != nullptr) {
    if (first[axis] != 1) needs[0] = part.moved(shape, first, axis);
  } else if (node.as<MatMul>() != nullptr && axis + 2 == std::ssize(shape)) {
    needs[0] = part.moved(shape, first, axis);
  } else {
    return {};
  }
  return needs;
}

}  // namespace

ir::Values narrow_to_slices(const ir::Values& outputs) {
  // From the outputs back: the one part that all readers of a value want, and what each narrowed node asks in turn.
  std::unordered_map<Value, Need> wanted;
  std::unordered_map<const Node*, std::vector<Need>> asks;
  const auto want = [&](const Value& value, const Need& need) {
    if (const auto [known, is_first] = wanted.emplace(value, need); !is_first && known->second != need)
      known->second.reset();
  };
  for (const Value& output : outputs) want(output, std::nullopt);
  const auto order = topological_order(outputs);
  for (const NodePtr& node : order | std::views::reverse) {
    Need& own = wanted[{node, 0}];
    for (int index = 1; index < std::ssize(node->types()); ++index) {
      if (const auto other = wanted.find({node, index}); other != wanted.end()) own = other->second = std::nullopt;
    }
    std::vector<Need> needs = own ? needs_for(*node, *own) : std::vector<Need>();
    if (needs.empty()) own.reset();
    if (const Need taken = part_taken_by(*node)) needs = {taken};
    for (size_t i = 0; i < node->inputs().size(); ++i) want(node->inputs()[i], needs.empty() ? std::nullopt : needs[i]);
    if (!needs.empty()) asks[node.get()] = std::move(needs);
  }

  return rewrite(outputs, [&](const NodePtr& node, Values inputs) -> Values {
    const auto needs = asks.find(node.get());
    if (needs == asks.end()) return {};
    if (node->as<Slice>() != nullptr) return wanted.at(node->inputs()[0]) ? inputs : Values{};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (needs->second[i] && !wanted.at(node->inputs()[i])) inputs[i] = needs->second[i]->cut_from(inputs[i]);
    }
    const Shape shape = wanted.at({node, 0})->narrowed(node->types()[0].shape);
    if (node->as<Reshape>() != nullptr) return {reshape(inputs[0], shape)};
    if (node->as<Broadcast>() != nullptr) return {broadcast_to(inputs[0], shape)};
    return ir::apply(node->shared_op(), inputs);
  });
}

}  // namespace burnish::compile
