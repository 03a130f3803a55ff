#include "model/adapt/modules.h"

#include <algorithm>

#include "model/adapt/adapter_format.h"

namespace burnish::model {
namespace {

using importer::Editor;
using importer::Layer;

// The first of the layers that use each weight, and whether anything but layers does.
std::vector<std::pair<Layer, bool>> layers_in(const Editor& editor) {
  std::map<std::string, std::vector<Layer>> users;
  for (const Editor::Node& node : editor.nodes()) {
    if (const auto layer = importer::layer_at(editor, node)) users[layer->weight].push_back(*layer);
  }
  std::vector<std::pair<Layer, bool>> layers;
  layers.reserve(users.size());
  for (const auto& [weight, all] : users) layers.emplace_back(all[0], all.size() != importer::uses_of(editor, weight));
  return layers;
}

// A tied weight has its embedding's name, so the layer's must come from its node.
std::string name_of_tied(const Layer& layer) {
  const std::string& path = layer.product.name;
  const size_t end = path.find('/', 1);
  return path.starts_with('/') && end != std::string::npos ? path.substr(1, end - 1) : "lm_head";
}

// GenAI's builder writes "model.layers.0.attn.o_proj.MatMul.weight".
std::string module_name(std::string weight) {
  for (const std::string_view suffix : {".weight", ".MatMul"}) {
    if (!weight.ends_with(suffix)) return weight;
    weight.resize(weight.size() - suffix.size());
  }
  if (const size_t place = weight.find(".attn."); place != std::string::npos) weight.insert(place + 1, "self_");
  return weight;
}

// The queries are as wide as what the next layer takes, and the keys and the values share the rest.
void part_joined_projections(std::vector<Module>& modules) {
  constexpr std::string_view kJoined = "qkv_proj";
  for (size_t i = 0, count = modules.size(); i < count; ++i) {
    const Module joined = modules[i];
    if (joined.weight.find(".attn.qkv_proj.MatMul") == std::string::npos) continue;
    const std::string scope = joined.name.substr(0, joined.name.size() - kJoined.size());
    const auto next = std::ranges::find(modules, scope + "o_proj", &Module::name);
    if (next == modules.end() || next->inputs >= joined.outputs) continue;
    const int64_t queries = next->inputs, keys = (joined.outputs - queries) / 2;
    modules[i].name = scope + "q_proj";
    modules[i].outputs = queries;
    for (const auto& [name, first] : {std::pair("k_proj", queries), {"v_proj", queries + keys}}) {
      Module& part = modules.emplace_back(joined);
      part.name = scope + name;
      part.first_output = first;
      part.outputs = keys;
    }
  }
}

}  // namespace

std::vector<Module> modules_of(const Network& network) {
  std::vector<Module> modules;
  for (size_t number = 0; number < network.graphs.size(); ++number) {
    const Graph& graph = network.graphs[number];
    graph.file->edited(network.weights_of(number), [&](const Editor& editor) {
      for (const auto& [layer, is_tied] : layers_in(editor)) {
        const auto own = std::ranges::find(graph.file->weights(), layer.weight, &importer::WeightInfo::name);
        if (own == graph.file->weights().end()) continue;
        const size_t parameter = graph.weights[own - graph.file->weights().begin()].parameter;
        const importer::WeightInfo& weight = network.parameters[parameter].info;
        modules.push_back({is_tied ? name_of_tied(layer) : module_name(name_before_quantising(weight.shown_name())),
                           weight.name, layer.inputs, layer.outputs, layer.window, 0, layer.outputs,
                           layer.has_outputs_first, layer.is_quantised || layer.product.op == "MatMulNBits", is_tied,
                           layer.factor});
      }
    });
  }
  part_joined_projections(modules);
  return modules;
}

void untie_layers(Network& network) {
  const auto untie = [](Editor& editor) {
    for (const auto& [layer, is_tied] : layers_in(editor)) {
      if (!is_tied) continue;
      Editor::Node reader = layer.product;
      size_t position = 1;
      for (; reader.input(position) != layer.weight; position = 0) reader = *editor.producer_of(reader.input(position));
      const std::string name = name_of_tied(layer) + ".weight";
      editor.set_input(reader, position, editor.add_weight(name, editor.weight(layer.weight)));
    }
  };
  for (size_t graph = 0; graph < network.graphs.size(); ++graph) network.edit(untie, graph);
}

}  // namespace burnish::model
