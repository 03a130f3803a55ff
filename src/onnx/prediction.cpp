#include "onnx/prediction.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "onnx/node_order.h"

namespace burnish::importer {
namespace {

std::vector<bool> slots_fed_by_inputs(const LinkedGraph& linked) {
  std::vector<bool> is_fed(linked.slots);
  const auto mark = [&](const std::vector<Name>& names) {
    for (const Name& name : names) {
      if (name) is_fed[name.slot] = true;
    }
  };
  mark(linked.graph.inputs);
  for (const NodeDef& node : linked.graph.nodes) {
    if (std::ranges::any_of(slots_read_by(node), [&](int slot) { return is_fed[slot]; })) mark(node.outputs);
  }
  return is_fed;
}

std::string scores_behind_argmax(const GraphDef& graph, Name value) {
  for (const NodeDef& node : graph.nodes | std::views::reverse) {
    if (node.inputs.empty() || std::ranges::count(node.outputs, value.slot, &Name::slot) == 0) continue;
    if (node.op == "ArgMax") return node.inputs[0].text;
    if (node.op != "Cast" && node.op != "Identity" && node.op != "Reshape" && node.op != "Squeeze" &&
        node.op != "Unsqueeze")
      break;
    value = node.inputs[0];
  }
  return {};
}

Name tensor_named(const std::string& name, const GraphDef& graph) {
  if (const auto output = std::ranges::find(graph.outputs, name, &Name::text); output != graph.outputs.end())
    return *output;
  for (const NodeDef& node : graph.nodes) {
    for (const Name& output : node.outputs) {
      if (output && output.text == name) return output;
    }
  }
  constexpr size_t kListed = 6;
  std::vector<std::string> last;
  for (size_t i = graph.nodes.size() - std::min(graph.nodes.size(), kListed); i < graph.nodes.size(); ++i) {
    if (!graph.nodes[i].outputs.empty()) last.push_back(graph.nodes[i].outputs[0].text);
  }
  reject("no output depends on a tensor named '{}'; name a node's result, such as one of {}", name, last);
}

}  // namespace

std::string find_prediction(const LinkedGraph& linked, const std::vector<Port>& outputs) {
  const std::vector<bool> is_fed = slots_fed_by_inputs(linked);
  const std::vector<Name>& names = linked.graph.outputs;
  for (size_t i = 0; i < std::min(outputs.size(), names.size()); ++i) {
    if (is_float(outputs[i].dtype) && names[i] && is_fed[names[i].slot]) return outputs[i].name;
  }
  for (const Name& output : names) {
    if (std::string scores = scores_behind_argmax(linked.graph, output); !scores.empty()) return scores;
  }
  const auto first_float = std::ranges::find_if(outputs, [](const Port& port) { return is_float(port.dtype); });
  return first_float != outputs.end() ? first_float->name : outputs.empty() ? "" : outputs[0].name;
}

GraphDef cut_at(const LinkedGraph& linked, const std::vector<std::string>& tensors) {
  GraphDef graph = linked.graph;
  graph.outputs.clear();
  for (const std::string& name : tensors) graph.outputs.push_back(tensor_named(name, linked.graph));
  order_and_prune(graph, linked.slots);
  return graph;
}

}  // namespace burnish::importer
