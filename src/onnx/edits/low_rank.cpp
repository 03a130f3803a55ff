#include "onnx/edits/low_rank.h"

#include <algorithm>

namespace burnish::importer {
namespace {

LoraFactors add_weights(Editor& editor, const Layer& layer, std::string stem, int64_t rank, std::mt19937_64& random) {
  Shape down{layer.inputs, rank};
  Shape up{rank, layer.outputs};
  if (!layer.window.empty()) {
    down = {rank, layer.inputs};
    down.insert(down.end(), layer.window.begin(), layer.window.end());
    up = {layer.outputs, rank};
    up.resize(down.size(), 1);
  }
  if (stem.ends_with(".weight")) stem.resize(stem.rfind('.'));
  const int64_t fan_in = layer.inputs * element_count(layer.window);
  return {layer.weight,
          editor.add_weight(stem + ".lora_A", initial_weights({layer.dtype, down}, fan_in, random)),
          editor.add_weight(stem + ".lora_B", Array::zeros({layer.dtype, up})),
          layer.is_quantised,
          layer.has_outputs_first,
          layer.factor};
}

void add_branch(Editor& editor, const Layer& layer, const LoraFactors& factors) {
  const std::string result = layer.last.output();
  const std::string frozen = editor.unused_name(result + "/frozen");
  const std::string op = layer.window.empty() ? "MatMul" : "Conv";
  const std::vector<Attribute> geometry = layer.window.empty() ? std::vector<Attribute>() : layer.product.attributes;
  editor.set_output(layer.last, frozen);
  auto down =
      editor.add_node(op, {layer.input, factors.down}, editor.unused_name(result + "/lora_A"), &layer.last, geometry);
  if (factors.scale != 1) {
    const std::string scale = editor.add_weight(factors.up + "_scale", Array::scalar(factors.scale, layer.dtype));
    down = editor.add_node("Mul", {down.output(), scale}, editor.unused_name(result + "/lora_scaled"), &down);
  }
  const auto up = editor.add_node(op, {down.output(), factors.up}, editor.unused_name(result + "/lora_B"), &down);
  editor.add_node("Add", {frozen, up.output()}, result, &up);
}

bool agree(const Layer& a, const Layer& b) {
  return a.has_outputs_first == b.has_outputs_first && a.factor == b.factor && a.dtype == b.dtype;
}

}  // namespace

std::vector<LoraFactors> add_lora_factors(Editor& editor, int64_t rank, uint64_t seed,
                                          const std::function<bool(const WeightInfo&)>& wanted, double scale) {
  std::map<std::string, std::vector<Layer>> layers;
  for (const Editor::Node& node : editor.nodes()) {
    if (const auto layer = layer_at(editor, node)) layers[layer->weight].push_back(*layer);
  }
  std::mt19937_64 random(seed);
  std::vector<LoraFactors> factors;
  for (const WeightInfo& weight : editor.file().weights()) {
    const auto found = layers.find(weight.name);
    if (found == layers.end() || !wanted(weight)) continue;
    const std::vector<Layer>& users = found->second;
    // Folding the factors into a weight with other uses, such as a tied embedding, would change those too.
    if (users.size() != uses_of(editor, weight.name)) continue;
    if (!std::ranges::all_of(users, [&](const Layer& layer) { return agree(layer, users[0]); })) continue;
    factors.push_back(add_weights(editor, users[0], weight.shown_name(), rank, random));
    factors.back().scale = scale;
    for (const Layer& layer : users) add_branch(editor, layer, factors.back());
  }
  return factors;
}

}  // namespace burnish::importer
