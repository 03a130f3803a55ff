#include "onnx/quantize/survey.h"

#include <algorithm>

namespace burnish::importer {
namespace {

using Node = Editor::Node;

// Fewer are settings, as the values of a detector's bins are.
constexpr int64_t kFewestWeights = 65;

bool has_op(const Node& node, std::initializer_list<std::string_view> ops) {
  return (node.domain.empty() || node.domain == "ai.onnx") && is_among(node, ops);
}

bool keeps_grid(const Node& node) { return has_op(node, {"MaxPool", "Resize", "Split"}); }
bool rectifies(const Node& node) { return has_op(node, {"Relu", "Clip"}); }

bool has_integer_kernel(const Node& node) {
  return (keeps_grid(node) && (node.op == "Split" || node.outputs.size() == 1)) ||
         has_op(node, {"Add", "Mul", "Concat", "Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool"});
}

std::span<const Name> data_inputs(const Node& node) {
  return std::span(node.inputs)
      .first(has_op(node, {"Add", "Mul", "Concat"}) ? node.inputs.size() : std::min<size_t>(node.inputs.size(), 1));
}

bool has_plain_factors(const Node& gemm) {
  return gemm.get_int("transA", 0) == 0 && std::ranges::all_of(gemm.attributes, [](const Attribute& attribute) {
           const auto* factor = std::get_if<double>(&attribute.value);
           return factor == nullptr || *factor == 1;
         });
}

std::optional<WeightedNode> weighted_at(const Editor& editor, const Node& node, size_t input) {
  WeightedNode layer{.input = input, .weight = node.input(input)};
  while (!editor.weight(layer.weight)) {
    const auto before = editor.producer_of(layer.weight);
    if (!before || !has_op(*before, {"Identity", "Transpose"})) return std::nullopt;
    if (before->op == "Transpose") {
      const auto order = std::ranges::find(before->attributes, "perm", &Attribute::name);
      const Axes* axes = order == before->attributes.end() ? nullptr : std::get_if<Axes>(&order->value);
      if (!has_op(node, {"MatMul", "Gemm"}) || (axes != nullptr && *axes != Axes{1, 0})) return std::nullopt;
      layer.is_transposed = !layer.is_transposed;
    }
    layer.weight = before->input(0);
  }
  const Array weight = editor.weight(layer.weight);
  const bool is_matrix = has_op(node, {"MatMul", "Gemm", "Gather"});
  if ((weight.dtype() != DType::Float32 && weight.dtype() != DType::Float16) || weight.size() < kFewestWeights ||
      (is_matrix ? weight.rank() != 2 : weight.rank() < 3))
    return std::nullopt;
  layer.size = weight.size();
  layer.axis = has_op(node, {"Conv", "Gather"}) || node.get_int("transB", 0) != 0 ? 0 : 1;
  if (node.op == "Gather" && (node.get_int("axis", 0) != 0 || weight.shape()[1] < 8)) return std::nullopt;
  layer.takes_integers = has_op(node, {"Conv", "MatMul", "Gemm"}) && weight.dtype() == DType::Float32 &&
                         !node.is_in_subgraph && has_plain_factors(node) && !editor.weight(node.input(0));
  if (layer.takes_integers && !node.input(2).empty()) {
    const Array bias = bias_of(editor, node);
    layer.takes_integers =
        bias && bias.shape() == Shape{weight.shape()[layer.is_transposed ? 1 - layer.axis : layer.axis]};
  }
  return layer;
}

}  // namespace

Array bias_of(const Editor& editor, const Node& layer) {
  std::string name = layer.input(2);
  for (auto before = editor.producer_of(name); before && before->op == "Identity"; before = editor.producer_of(name))
    name = before->input(0);
  return editor.weight(name);
}

bool is_plain_product(const Node& node) { return has_op(node, {"MatMul", "Gemm"}) && has_plain_factors(node); }

Survey::Survey(const Editor& editor) : nodes(editor.nodes()) {
  for (const Port& port : editor.file().outputs()) outputs_.insert(port.name);
  std::set<std::string> counted, after_layers;
  std::vector<std::string> layer_inputs;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    for (const Name& input : node.inputs) readers_[input.text].push_back(i);
    for (const Name& output : node.outputs) producers_[output.text] = i;
    const std::vector<size_t> inputs = has_op(node, {"Conv", "ConvTranspose", "MatMul", "Gemm"})
                                           ? std::vector<size_t>{1}
                                       : has_op(node, {"LSTM", "GRU", "RNN"}) ? std::vector<size_t>{1, 2}
                                       : has_op(node, {"Gather"})             ? std::vector<size_t>{0}
                                                                              : std::vector<size_t>();
    bool follows_layer =
        std::ranges::any_of(node.inputs, [&](const Name& input) { return after_layers.contains(input.text); });
    const bool is_first = !follows_layer;
    for (const size_t input : inputs) {
      std::optional<WeightedNode> layer = weighted_at(editor, node, input);
      if (!layer) continue;
      layer->node = i;
      layer->is_first = is_first;
      follows_layer = true;
      if (counted.insert(layer->weight).second) weight_count += layer->size;
      if (input > 0) layer_inputs.push_back(node.input(0));
      layers.push_back(*layer);
    }
    for (const Name& output : node.outputs) {
      if (follows_layer && !output.text.empty()) after_layers.insert(output.text);
    }
  }
  const std::set<std::string> before_layers =
      upstream_of(layer_inputs, [](const Node& node) { return node.op != "Shape"; });
  for (WeightedNode& layer : layers)
    layer.is_last = layer.input > 0 && !before_layers.contains(nodes[layer.node].output());
}

const std::vector<size_t>& Survey::readers_of(const std::string& tensor) const {
  static const std::vector<size_t> kNone;
  const auto found = readers_.find(tensor);
  return found == readers_.end() ? kNone : found->second;
}

std::set<std::string> Survey::upstream_of(std::vector<std::string> tensors, bool (*passes)(const Node&)) const {
  std::set<std::string> found;
  while (!tensors.empty()) {
    const std::string tensor = std::move(tensors.back());
    tensors.pop_back();
    const auto producer = producers_.find(tensor);
    if (tensor.empty() || !found.insert(tensor).second || producer == producers_.end() ||
        !passes(nodes[producer->second]))
      continue;
    for (const Name& input : nodes[producer->second].inputs) tensors.push_back(input.text);
  }
  return found;
}

// SiLU and hard swish often get values far below zero, on which half of the levels would be wasted.
double Survey::floor_for(const std::string& tensor) const {
  constexpr double kSiluFloor = -8, kHardSwishFloor = -3;
  const std::vector<size_t>& readers = readers_of(tensor);
  if (readers.size() == 1 && nodes[readers[0]].op == "HardSwish") return kHardSwishFloor;
  const bool is_silu = readers.size() == 2 && nodes[readers[0]].op == "Sigmoid" && nodes[readers[1]].op == "Mul" &&
                       readers_of(nodes[readers[0]].output()) == std::vector{readers[1]};
  return is_silu ? kSiluFloor : -INFINITY;
}

// A rectifier after the node is part of it: the range then starts at zero, which does the same.
void Survey::add_result(IntegerRegion& region, size_t position) const {
  const Node& node = nodes[position];
  for (const Name& output : node.outputs) {
    std::string result = output.text;
    const std::vector<size_t>& readers = readers_of(result);
    if (keeps_grid(node)) {
      region.tensors[result] = region.tensors.at(node.input(0));
      continue;
    }
    if (readers.size() == 1 && rectifies(nodes[readers[0]]) && !nodes[readers[0]].is_in_subgraph &&
        !outputs_.contains(result))
      result = nodes[readers[0]].output();
    region.tensors[result] = {result, true, floor_for(result)};
  }
}

IntegerRegion Survey::region_of(const std::set<std::string>& layer_outputs) const {
  IntegerRegion region;
  std::vector<std::string> convolved;
  for (const WeightedNode& layer : layers) {
    const Node& node = nodes[layer.node];
    if (!layer.takes_integers || !layer_outputs.contains(node.output())) continue;
    region.nodes.insert(layer.node);
    region.tensors.try_emplace(node.input(0), node.input(0));
    if (node.op != "Conv") continue;  // a product can give floats
    convolved.push_back(node.input(0));
    add_result(region, layer.node);
  }
  const std::set<std::string> before_convolutions =
      upstream_of(convolved, [](const Node& node) { return has_integer_kernel(node) || rectifies(node); });
  const auto is_result = [&](const Name& input) {
    return region.tensors.contains(input.text) && region.tensors.at(input.text).is_result;
  };
  const auto leads_on = [&](const Name& output) { return before_convolutions.contains(output.text); };
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    if (node.is_in_subgraph || !has_integer_kernel(node) || !std::ranges::any_of(node.outputs, leads_on) ||
        !std::ranges::all_of(data_inputs(node), is_result))
      continue;
    region.nodes.insert(i);
    add_result(region, i);
  }
  return region;
}

}  // namespace burnish::importer
