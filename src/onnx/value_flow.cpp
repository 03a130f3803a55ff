#include "onnx/value_flow.h"

#include <algorithm>
#include <ranges>

#include "onnx/node_order.h"

namespace burnish::importer {
namespace {

bool moves_elements(const NodeDef& node) {
  return is_among(node, {"Cast", "CastLike", "Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape",
                         "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"});
}

}  // namespace

ValueFlow::ValueFlow(const LinkedGraph& linked, const Arrays& values)
    : slots(linked.slots), feeds_a_layer_(linked.slots) {
  for (const Name& input : linked.graph.inputs) {
    if (input) slots[input.slot].is_raw_input = true;
  }
  survey(linked.graph, values);
  for (const NodeDef& node : linked.graph.nodes | std::views::reverse) {
    const auto goes_on = [&](const Name& output) { return feeds_a_layer(output); };
    const bool has_weights = node.known != nullptr && node.op != "Gather" &&
                             std::ranges::count(node.known->roles, Role::Weight, &Role::kind) > 0;
    if (!has_weights && std::ranges::none_of(node.outputs, goes_on)) continue;
    for (const Name& input : node.inputs) {
      if (input && slots[input.slot].is_raw_input) feeds_a_layer_[input.slot] = true;
    }
  }
}

bool ValueFlow::feeds_a_layer(const Name& raw) const { return raw && feeds_a_layer_[raw.slot]; }

void ValueFlow::survey(const GraphDef& graph, const Arrays& values) {
  for (const Name& input : graph.inputs) {
    if (input) slots[input.slot].is_data = true;
  }
  for (const WeightBinding& binding : graph.weights) {
    bindings.push_back(binding);
    const DType dtype = values[binding.weight].dtype();
    if (binding.name) slots[binding.name.slot].is_levels = size_of(dtype) == 1 && dtype != DType::Bool;
  }
  for (const NodeDef& node : graph.nodes) {
    for (const GraphPtr& inner : subgraphs_of(node)) {
      survey(*inner, values);
      for (size_t i = 0; node.op == "If" && i < std::min(inner->outputs.size(), node.outputs.size()); ++i) {
        if (node.outputs[i]) slots[inner->outputs[i].slot].aliases.push_back(node.outputs[i].slot);
      }
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i]) slots[node.inputs[i].slot].uses.push_back({&node, i});
    }
    const Facts facts{.producer = &node,
                      .is_data = meets_data(node),
                      .is_raw_input = keeps_input_raw(node),
                      .is_levels = gives_levels(node)};
    for (const Name& output : node.outputs) {
      if (output) slots[output.slot] = facts;
    }
  }
}

bool ValueFlow::meets_data(const NodeDef& node) const {
  if (node.op == "Shape" || node.op == "Size") return false;
  if (node.op == "CastLike") return !node.inputs.empty() && node.inputs[0] && slots[node.inputs[0].slot].is_data;
  return std::ranges::any_of(slots_read_by(node), [&](int slot) { return slots[slot].is_data; });
}

bool ValueFlow::keeps_input_raw(const NodeDef& node) const {
  const auto is_raw_or_fixed = [&](const Name& input) {
    return !input || slots[input.slot].is_raw_input || !slots[input.slot].is_data;
  };
  const bool is_lookup =
      node.op == "Gather" && !node.inputs.empty() && node.inputs[0] && !slots[node.inputs[0].slot].is_data;
  return (moves_elements(node) || is_among(node, {"Add", "Sub", "Mul", "Div", "Clip", "Resize"})) && !is_lookup &&
         meets_data(node) && std::ranges::all_of(node.inputs, is_raw_or_fixed);
}

bool ValueFlow::gives_levels(const NodeDef& node) const {
  if (is_among(node, {"MatMulInteger", "ConvInteger", "QuantizeLinear", "Unpack", "Round"})) return true;
  const bool keeps_them = moves_elements(node) || is_among(node, {"Add", "Sub", "Clip"});
  return keeps_them && !node.inputs.empty() && node.inputs[0] && slots[node.inputs[0].slot].is_levels;
}

bool ValueFlow::any_input(const NodeDef& node, bool Facts::* fact) const {
  return std::ranges::any_of(node.inputs, [&](const Name& input) { return input && slots[input.slot].*fact; });
}

bool ValueFlow::takes_result_of(const NodeDef& node, std::string_view op) const {
  return std::ranges::any_of(node.inputs, [&](const Name& input) {
    return input && slots[input.slot].producer != nullptr && slots[input.slot].producer->op == op;
  });
}

}  // namespace burnish::importer
