#include "onnx/widening.h"

#include <utility>

#include "graph/leaves.h"
#include "graph/views.h"
#include "onnx/edits/split_constants.h"
#include "ops/vectors.h"

namespace burnish::importer {

std::optional<size_t> Widening::batch_axis(const Name& name, const Item& item) const {
  if (!name || !item.tensor || !narrow_items_[name.slot].tensor) return std::nullopt;
  const Shape& before = narrow_items_[name.slot].tensor.shape();
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis] > 0 && before[axis] % narrow_ == 0 && widened(before, axis) == item.tensor.shape()) return axis;
  }
  return std::nullopt;
}

Shape Widening::widened(Shape shape, size_t axis) const {
  shape[axis] = shape[axis] / narrow_ * wide_;
  return shape;
}

// Among the result's axes that cover the same elements as the operand's batch axis, the batch is the first one of its
// own length, and else the first one.
Items Widening::reshape(const NodeDef& node, const Item& input) const {
  const auto from = batch_axis(node.inputs[0], input);
  if (!from || !node.outputs[0] || !narrow_items_[node.outputs[0].slot].tensor) return {};
  const Shape& operand = narrow_items_[node.inputs[0].slot].tensor.shape();
  const Shape& result = narrow_items_[node.outputs[0].slot].tensor.shape();
  const int64_t begin = element_count(operand, 0, static_cast<int64_t>(*from));
  const int64_t end = begin * operand[*from];
  std::optional<size_t> chosen;
  int64_t outer = 1;
  for (size_t axis = 0; axis < result.size(); outer *= result[axis++]) {
    const int64_t inner = outer * result[axis];
    const bool lies_within =
        outer >= begin && inner <= end && (outer < end || begin == end || axis + 1 < result.size());
    if (lies_within && result[axis] == narrow_) return {ir::reshape(input.tensor, widened(result, axis))};
    if (!chosen && inner > begin && result[axis] % narrow_ == 0) chosen = axis;
  }
  // The last axis holds features, so [time, batch * heads, width] becomes [time * batch, heads * width].
  if (chosen && *chosen > 0 && *chosen + 1 == result.size() && begin > 1 && result[*chosen - 1] % narrow_ == 0)
    --*chosen;
  if (!chosen && !result.empty() && result.back() % narrow_ == 0) chosen = result.size() - 1;
  return chosen ? Items{ir::reshape(input.tensor, widened(result, *chosen))} : Items();
}

// A class token or an initial state has the same values for every sample.
void Widening::spread_constants(const NodeDef& node, Items& inputs, size_t first, size_t last, size_t axis) const {
  for (size_t i = first; i < std::min(last, inputs.size()); ++i) {
    const ir::Value& value = inputs[i].tensor;
    if (!value || batch_axis(node.inputs[i], inputs[i]) || std::cmp_greater_equal(axis, value.rank())) continue;
    if (value.shape()[axis] != narrow_) continue;
    inputs[i] = ir::broadcast_to(ir::slice(value, static_cast<int64_t>(axis), 0, 1), widened(value.shape(), axis));
  }
}

Items Widening::adjust(const NodeDef& node, Items& inputs) const {
  constexpr size_t kSizes = 3;
  constexpr size_t kFirstState = 5;
  if (inputs.empty() || node.outputs.empty()) return {};
  const auto axis = batch_axis(node.inputs[0], inputs[0]);
  if (node.op == "Reshape" || node.op == "Flatten" || node.op == "Squeeze") return reshape(node, inputs[0]);
  if (node.op == "Concat") {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const auto along = batch_axis(node.inputs[i], inputs[i]))
        spread_constants(node, inputs, 0, inputs.size(), *along);
    }
  } else if (node.op == "Expand" && narrow_ > 1 && inputs[0].tensor) {
    const ir::Value& x = inputs[0].tensor;
    if (const auto* constant = x.made_by<ir::Constant>(); constant != nullptr && is_uniform(constant->value)) {
      inputs[0] = ir::slice(x, {Axes(x.rank(), 0), Axes(x.rank(), 1), Shape(x.rank(), 1)});
    }
  } else if (axis && (node.op == "LSTM" || node.op == "GRU" || node.op == "RNN")) {
    spread_constants(node, inputs, kFirstState, kFirstState + 2, *axis);
  } else if (axis && node.op == "Resize" && inputs.size() > kSizes && inputs[kSizes].tensor && node.outputs[0]) {
    const ir::Value& before = narrow_items_[node.outputs[0].slot].tensor;
    if (before && inputs[kSizes].tensor.size() == before.rank())
      inputs[kSizes] = ir::integers(widened(before.shape(), *axis));
  }
  return {};
}

}  // namespace burnish::importer
