#include "onnx/counted_tail.h"

#include <algorithm>
#include <set>

#include "core/errors.h"
#include "onnx/node_order.h"
#include "onnx/tracer.h"

namespace burnish::importer {
namespace {

// True if the node, or one within its subgraphs, has an operator whose name begins with one of these.
bool holds_op(const NodeDef& node, std::initializer_list<std::string_view> beginnings) {
  const auto holds_it = [&](const NodeDef& inner) { return holds_op(inner, beginnings); };
  return std::ranges::any_of(beginnings, [&](std::string_view name) { return node.op.starts_with(name); }) ||
         std::ranges::any_of(subgraphs_of(node),
                             [&](const GraphPtr& graph) { return std::ranges::any_of(graph->nodes, holds_it); });
}

bool has_layers_in(const GraphDef& graph) {
  return std::ranges::any_of(graph.nodes, [&](const NodeDef& node) {
    const auto is_its_weight = [&](const WeightBinding& weight) { return weight.name.slot == node.inputs[1].slot; };
    if (node.op.starts_with("MatMul") && node.inputs.size() > 1)
      return std::ranges::any_of(graph.weights, is_its_weight);
    return !subgraphs_of(node).empty() ||
           holds_op(node, {"Conv", "QLinear", "Gemm", "LSTM", "GRU", "RNN", "Attention"});
  });
}

int slots_in(const GraphDef& graph) {
  int slots = 0;
  const auto add = [&](const Name& name) { slots = std::max(slots, name.slot + 1); };
  std::ranges::for_each(graph.inputs, add);
  for (const WeightBinding& weight : graph.weights) add(weight.name);
  for (const NodeDef& node : graph.nodes) {
    std::ranges::for_each(node.outputs, add);
    for (const GraphPtr& inner : subgraphs_of(node)) slots = std::max(slots, slots_in(*inner));
  }
  return slots;
}

// What a value depends on. Each implies those before it.
enum class Dependence : uint8_t { Weights, Shapes, Data, Count };

std::vector<Dependence> dependences_of_nodes(const GraphDef& graph, int slots) {
  std::vector<Dependence> of_slot(slots, Dependence::Weights);
  std::vector<Dependence> of_node;
  of_node.reserve(graph.nodes.size());
  for (const Name& input : graph.inputs) {
    if (input) of_slot[input.slot] = Dependence::Data;
  }
  for (const NodeDef& node : graph.nodes) {
    Dependence most = Dependence::Weights;
    for (const int slot : slots_read_by(node)) most = std::max(most, of_slot[slot]);
    if (most == Dependence::Data && (node.op == "Shape" || node.op == "Size")) most = Dependence::Shapes;
    if (most == Dependence::Data && holds_op(node, {"NonZero", "NonMaxSuppression", "Compress", "Unique"}))
      most = Dependence::Count;
    for (const Name& output : node.outputs) {
      if (output) of_slot[output.slot] = most;
    }
    of_node.push_back(most);
  }
  return of_node;
}

}  // namespace

std::optional<CountedTail> CountedTail::of(const ModelFile& file) {
  const GraphDef& whole = file.graph();
  const int slots = slots_in(whole);
  const std::vector<Dependence> dependences = dependences_of_nodes(whole, slots);
  if (std::ranges::count(dependences, Dependence::Count) == 0) return std::nullopt;

  GraphDef head = whole;
  GraphDef tail{.inputs = whole.inputs, .outputs = whole.outputs};
  head.outputs.clear();
  std::set<int> needed;
  for (const Name& output : whole.outputs) needed.insert(output.slot);
  const auto is_needed = [&](const Name& name) { return name && needed.contains(name.slot); };
  for (size_t i = whole.nodes.size(); i-- > 0;) {
    const NodeDef& node = whole.nodes[i];
    if (dependences[i] == Dependence::Shapes || dependences[i] == Dependence::Data) {
      std::ranges::copy_if(node.outputs, std::back_inserter(head.outputs), is_needed);
    } else if (std::ranges::any_of(node.outputs, is_needed)) {
      // A node's random numbers follow from its place in the whole trace.
      if (holds_op(node, {"Random", "Bernoulli", "Multinomial", "Dropout"})) return std::nullopt;
      for (const int slot : slots_read_by(node)) needed.insert(slot);
      tail.nodes.push_back(node);
    }
  }
  std::ranges::reverse(tail.nodes);
  std::ranges::copy(head.outputs, std::back_inserter(tail.inputs));
  std::ranges::copy_if(whole.weights, std::back_inserter(tail.weights), is_needed, &WeightBinding::name);
  order_and_prune(head, slots);
  const bool has_layers = has_layers_in(tail);
  return CountedTail{std::move(head), std::move(tail), slots, has_layers};
}

ir::Values CountedTail::trace(const GraphDef& part, const ir::Values& inputs, const ir::Values& weights,
                              ir::Reader& reader) const {
  ir::Values results;
  for (const Item& item : Tracer(slots, weights, reader, {}).run(part, {inputs.begin(), inputs.end()})) {
    if (!item.tensor) reject("'{}' is not a tensor", part.outputs[results.size()].text);
    results.push_back(item.tensor);
  }
  return results;
}

}  // namespace burnish::importer
