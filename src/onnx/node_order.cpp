#include "onnx/node_order.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/errors.h"

namespace burnish::importer {
namespace {

void add_slots(const std::vector<Name>& names, std::vector<int>& slots) {
  for (const Name& name : names) {
    if (name) slots.push_back(name.slot);
  }
}

void add_slots_read(const NodeDef& node, std::vector<int>& slots) {
  add_slots(node.inputs, slots);
  for (const GraphPtr& graph : subgraphs_of(node)) {
    add_slots(graph->outputs, slots);
    for (const NodeDef& inner : graph->nodes) add_slots_read(inner, slots);
  }
}

// Depth first with a stack of its own, since chains may be long. A sorted graph keeps its order.
std::vector<size_t> operands_first(const std::vector<NodeDef>& nodes) {
  std::unordered_map<int, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Name& output : nodes[i].outputs) producers[output.slot] = i;
  }
  enum class State : uint8_t { New, Open, Done };
  std::vector<State> states(nodes.size(), State::New);
  std::vector<std::pair<size_t, std::vector<int>>> path;  // a node, and the slots that it still waits for
  const auto enter = [&](size_t node) {
    if (states[node] == State::Open)
      reject("{} depends on its own result: the graph has a cycle", nodes[node].origin());
    if (states[node] == State::Done) return;
    states[node] = State::Open;
    path.emplace_back(node, slots_read_by(nodes[node]));
  };
  std::vector<size_t> order;
  for (size_t root = 0; root < nodes.size(); ++root) {
    enter(root);
    while (!path.empty()) {
      auto& [node, waiting] = path.back();
      if (waiting.empty()) {
        states[node] = State::Done;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(waiting.back());
      waiting.pop_back();
      if (producer != producers.end()) enter(producer->second);
    }
  }
  return order;
}

void order_and_prune(GraphDef& graph, std::vector<bool>& is_read) {
  for (const Name& output : graph.outputs) is_read[output.slot] = true;
  const std::vector<size_t> order = operands_first(graph.nodes);
  std::vector<NodeDef> kept;
  for (const size_t index : order | std::views::reverse) {
    NodeDef& node = graph.nodes[index];
    for (Name& output : node.outputs) {
      if (output && !is_read[output.slot]) output.slot = -1;
    }
    if (std::ranges::none_of(node.outputs, &Name::operator bool)) continue;
    for (const Name& input : node.inputs) {
      if (input) is_read[input.slot] = true;
    }
    for (Attribute& attribute : node.attributes) {
      auto* inner = std::get_if<GraphPtr>(&attribute.value);
      if (inner == nullptr) continue;
      GraphDef pruned = **inner;
      order_and_prune(pruned, is_read);
      *inner = std::make_shared<const GraphDef>(std::move(pruned));
    }
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

}  // namespace

std::vector<int> slots_read_by(const NodeDef& node) {
  std::vector<int> slots;
  add_slots_read(node, slots);
  return slots;
}

void order_and_prune(GraphDef& graph, int slots) {
  std::vector<bool> is_read(slots);
  order_and_prune(graph, is_read);
}

}  // namespace burnish::importer
