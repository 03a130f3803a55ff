#include "onnx/weight_aliases.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "onnx/registry.h"
#include "onnx/unique_names.h"

namespace burnish::importer {
namespace {

constexpr std::array<std::string_view, 8> kPassing{"Transpose", "Cast",    "Identity",       "Reshape",
                                                   "Unsqueeze", "Squeeze", "QuantizeLinear", "DequantizeLinear"};

// "encoder.0.weight" is, and "onnx::MatMul_636", "/fc/Constant_output_0" and "val_12" are not.
bool is_readable(const std::string& name) {
  const size_t dot = name.rfind('.');
  return dot != std::string::npos && dot + 1 < name.size() && std::isalpha(static_cast<unsigned char>(name[dot + 1])) &&
         name.find('/') == std::string::npos && name.find("::") == std::string::npos;
}

// "/layer1/layer1.0/conv1/Conv" -> "layer1.0.conv1"
std::string layer_in(const std::string& path) {
  std::vector<std::string> parts;
  for (size_t begin = 0, end = 0; (end = path.find('/', begin)) != std::string::npos; begin = end + 1) {
    const std::string part = path.substr(begin, end - begin);
    if (!parts.empty() && part.starts_with(parts.back() + ".")) parts.pop_back();
    if (!part.empty()) parts.push_back(part);
  }
  std::string layer;
  for (const std::string& part : parts) layer += (layer.empty() ? "" : ".") + part;
  return layer.empty() ? path.substr(path.rfind('/') + 1) : layer;
}

class AliasFinder {
 public:
  AliasFinder(const LinkedGraph& linked, const std::vector<WeightInfo>& weights)
      : weights_(weights), first_readers_(linked.slots), weight_in_(linked.slots) {
    survey(linked.graph);
  }

  const std::vector<WeightBinding>& bindings() const { return bindings_; }

  std::string alias_of(int slot, const WeightInfo& weight) const {
    auto [node, position] = first_readers_[slot];
    while (node != nullptr && position == 0 && std::ranges::find(kPassing, node->op) != kPassing.end() &&
           node->outputs[0]) {
      std::tie(node, position) = first_readers_[node->outputs[0].slot];
    }
    if (node == nullptr || node->known == nullptr) return {};
    const bool is_quantised_product = position == 1 && (node->op.starts_with("MatMul") || node->op.starts_with("Conv"));
    if (!weight.trains && !is_quantised_product && (node->op != "Gather" || position != 0)) return {};
    const Role& role = node->known->role(position);
    const bool is_bias = role.noun == "bias" || (node->op == "Add" && weight.is_bias_or_norm);
    return layer_of(*node) + (is_bias ? ".bias" : ".weight");
  }

 private:
  void survey(const GraphDef& graph) {
    for (const WeightBinding& binding : graph.weights) {
      if (!binding.name) continue;
      bindings_.push_back(binding);
      weight_in_[binding.name.slot] = &weights_[binding.weight];
    }
    for (const NodeDef& node : graph.nodes) {
      for (const GraphPtr& inner : subgraphs_of(node)) survey(*inner);
      numbers_[&node] = counts_[node.op]++;
      for (size_t i = 0; i < node.inputs.size() && node.op != "Shape"; ++i) {
        if (node.inputs[i] && first_readers_[node.inputs[i].slot].first == nullptr) {
          first_readers_[node.inputs[i].slot] = {&node, i};
        }
      }
    }
  }

  // Exporters rename a weight that they transpose or fold, and often leave its bias alone.
  std::string layer_of_bias(const NodeDef& node) const {
    for (const Name& input : node.inputs) {
      const WeightInfo* weight = input ? weight_in_[input.slot] : nullptr;
      if (weight != nullptr && weight->name.ends_with(".bias")) return weight->name.substr(0, weight->name.rfind('.'));
    }
    return {};
  }

  std::string layer_of(const NodeDef& node) const {
    if (node.name.starts_with('/') && node.name.rfind('/') > 0) return layer_in(node.name);
    if (!node.module.empty()) return node.module;
    std::string layer = layer_of_bias(node);
    const NodeDef* next = node.outputs[0] ? first_readers_[node.outputs[0].slot].first : nullptr;
    if (layer.empty() && node.op == "MatMul" && next != nullptr && next->op == "Add") layer = layer_of_bias(*next);
    if (layer.empty()) layer = layer_in(node.name);
    return layer.empty() ? fmt::format("{}_{}", node.op, numbers_.at(&node)) : layer;
  }

  const std::vector<WeightInfo>& weights_;
  std::vector<std::pair<const NodeDef*, size_t>> first_readers_;
  std::vector<const WeightInfo*> weight_in_;
  std::vector<WeightBinding> bindings_;
  std::map<const NodeDef*, int> numbers_;
  std::map<std::string, int> counts_;
};

}  // namespace

void assign_aliases(const LinkedGraph& linked, std::vector<WeightInfo>& weights) {
  const AliasFinder finder(linked, weights);
  UniqueNames names("_");
  for (const WeightInfo& weight : weights) names.reserve(weight.name);
  for (const auto& [name, index, provenance] : finder.bindings()) {
    WeightInfo& weight = weights[index];
    // A quantiser's scales would take the alias of the weight that they belong to.
    if (is_readable(weight.name) || weight.name.ends_with("_scale") || !weight.alias.empty()) continue;
    const std::string wanted = finder.alias_of(name.slot, weight);
    if (wanted.empty() || wanted == weight.name) continue;
    weight.alias = names.take(wanted);
  }
}

}  // namespace burnish::importer
