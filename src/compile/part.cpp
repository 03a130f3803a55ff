#include "compile/part.h"

#include <algorithm>

#include "graph/builder.h"
#include "graph/op_kinds.h"
#include "graph/sparse/dense_products.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::compile {
namespace {

using namespace ir;

// For each operand, the axis whose places match those of `axis` of the result one for one, or kWhole.
// Empty if the op mixes the places of that axis.
constexpr int64_t kWhole = -1;
Axes matching_axes(const Node& node, int64_t rank, int64_t axis) {
  const Values& inputs = node.inputs();
  const auto all_if = [&](bool holds) { return Axes(holds ? inputs.size() : 0, axis); };
  const auto first_if = [&](bool holds) {
    Axes axes(holds ? inputs.size() : 0, kWhole);
    if (holds) axes[0] = axis;
    return axes;
  };
  const bool is_last = axis + 1 == rank;
  if (const auto* op = node.as<Transpose>()) return {op->order[axis]};
  if (node.as<Broadcast>() != nullptr) return {inputs[0].dim(axis) == 1 ? kWhole : axis};
  if (is_one_of<Softmax, LayerNorm, TopPositions>(node.op())) return first_if(!is_last);
  if (const auto* op = node.as<Reduce>()) return first_if(!std::ranges::binary_search(op->axes, axis));
  if (const auto* op = node.as<CumulativeSum>()) return first_if(axis != op->axis);
  if (is_one_of<MaxPool, SumPool>(node.op())) return all_if(axis == 0 || is_last);
  if (node.as<SparseTimesDense>() != nullptr) return first_if(is_last);
  if (const auto* op = node.as<Convolution>()) {
    return first_if(axis == 0 && op->direction != Convolution::Direction::ToWeights);
  }
  if (node.as<MatMul>() != nullptr) return {is_last ? kWhole : axis, axis + 2 == rank ? kWhole : axis};
  if (const auto* op = node.as<Gather>()) {
    const int64_t end = op->axis + inputs[1].rank();
    if (axis >= op->axis && axis < end) return {kWhole, axis - op->axis};
    return {axis < op->axis ? axis : axis - inputs[1].rank() + 1, kWhole};
  }
  if (const auto* op = node.as<Scatter>(); op != nullptr && axis != op->axis) {
    return {axis < op->axis ? axis : axis + inputs[1].rank() - 1, kWhole};
  }
  return all_if(axis == 0 && node.op().keeps_rows_apart());
}

// The same for ops that cut or join an axis. The part's middle comes round once in each `period` of that axis, so the
// cuts must fall between periods.
Axes matching_axes_across_cuts(const Node& node, int64_t axis, int64_t period) {
  bool fits = std::ranges::all_of(node.inputs(), [&](const Value& x) { return x.dim(axis) % period == 0; });
  if (node.as<Concat>() == nullptr) {
    const Region& region = node.as<Slice>() != nullptr ? node.as<Slice>()->region : node.as<Embed>()->region;
    fits = fits && region.steps[axis] == 1 && region.starts[axis] % period == 0;
  }
  return Axes(fits ? node.inputs().size() : 0, axis);
}

}  // namespace

std::optional<int64_t> Part::axis_in(const Shape& shape) const {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t after = element_count(shape, axis + 1, std::ssize(shape));
    if (inner % after == 0 && shape[axis] * after % (length * inner) == 0) return axis;
  }
  return std::nullopt;
}

Shape Part::narrowed(Shape shape) const {
  int64_t& cut = shape[*axis_in(shape)];
  cut = cut / length * count;
  return shape;
}

Part Part::moved(const Shape& from, const Shape& to, int64_t to_axis) const {
  const int64_t within = inner / element_count(from, *axis_in(from) + 1, std::ssize(from));
  return {length, within * element_count(to, to_axis + 1, std::ssize(to)), start, count, roams};
}

ir::Value Part::cut_from(const ir::Value& x) const {
  return reshape(slice(reshape(x, {-1, length, inner}), 1, start, count), narrowed(x.shape()));
}

std::vector<Need> needs_for(const ir::Value& result, const Part& part) {
  const Node& node = *result.node();
  const Values& inputs = node.inputs();
  if (result.size() == 0 || std::ranges::any_of(inputs, [](const Value& x) { return x.size() == 0; })) return {};
  if (is_one_of<Elementwise, Convert, WrapIndex, Reshape>(node.op())) return std::vector<Need>(inputs.size(), part);
  const std::optional<int64_t> axis = part.axis_in(result.shape());
  if (!axis) return {};
  const int64_t period = part.length * part.inner / element_count(result.shape(), *axis + 1, result.rank());
  const Axes axes = is_one_of<Concat, Slice, Embed>(node.op()) ? matching_axes_across_cuts(node, *axis, period)
                                                               : matching_axes(node, result.rank(), *axis);
  std::vector<Need> needs(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] != kWhole) needs[i] = part.moved(result.shape(), inputs[i].shape(), axes[i]);
  }
  return needs;
}

}  // namespace burnish::compile
