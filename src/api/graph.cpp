#include "burnish/graph.h"

#include "api/access.h"
#include "core/errors.h"
#include "graph/graph.h"
#include "graph/leaves.h"

namespace burnish {
namespace {

// A constant's own attributes say where its memory lies, which means nothing to a reader.
std::string attributes_of(const ir::NodePtr& node) {
  if (node->as<ir::Constant>() == nullptr) return node->op().attributes();
  const auto number = ir::uniform_value({node, 0});
  return number ? fmt::format("{:g}", *number) : "";
}

std::string types_text(const Graph::Node& node) {
  std::string text;
  for (const Tensor& result : node.results) {
    text += (text.empty() ? "" : ", ") + to_string(Type{result.dtype(), result.shape()});
  }
  return text;
}

std::string names_text(const std::vector<Graph::Node>& nodes, const std::vector<size_t>& positions) {
  std::string text;
  for (const size_t position : positions) text += (text.empty() ? "" : ", ") + nodes[position].name;
  return text;
}

void add_once(std::vector<size_t>& layer, std::vector<bool>& present, size_t position) {
  if (!present[position]) layer.push_back(position);
  present[position] = true;
}

}  // namespace

Graph::Graph(const Tensors& outputs) {
  const ir::Values values = api::values_of(outputs);
  std::unordered_map<const ir::Node*, size_t> positions;
  std::map<std::string, int> counts;
  for (const ir::NodePtr& node : ir::topological_order(values)) {
    const std::string operation(node->op().name());
    std::vector<size_t> operands;
    for (const ir::Value& input : node->inputs()) operands.push_back(positions.at(input.node().get()));
    positions[node.get()] = nodes_.size();
    nodes_.push_back({fmt::format("{}_{}", operation, counts[operation]++), operation, attributes_of(node), operands,
                      api::tensors_of(ir::outputs_of(node))});
  }
  for (const ir::Value& value : values) outputs_.push_back(positions.at(value.node().get()));
}

std::vector<std::vector<size_t>> Graph::layers() const {
  std::vector<std::vector<size_t>> layers;
  for (std::vector<size_t> reached = outputs_; !reached.empty();) {
    std::vector<bool> present(nodes_.size());
    std::vector<size_t>& layer = layers.emplace_back();
    for (const size_t position : reached) add_once(layer, present, position);
    reached.clear();
    for (const size_t position : layer) std::ranges::copy(nodes_[position].operands, std::back_inserter(reached));
  }
  return layers;
}

std::string Graph::to_string() const {
  std::string text;
  for (const Node& node : nodes_) {
    text += fmt::format("{}: {} = {}{}({})\n", node.name, types_text(node), node.operation,
                        node.attributes.empty() ? "" : "{" + node.attributes + "}", names_text(nodes_, node.operands));
  }
  return text + "return " + names_text(nodes_, outputs_) + "\n";
}

std::string Graph::to_graphviz() const {
  std::string text = "digraph {\n  ordering=in;\n  node [shape=box];\n";
  for (const Node& node : nodes_) {
    text += fmt::format("  {0} [label=\"{0}\\n{1}{2}\"];\n", node.name, types_text(node),
                        node.attributes.empty() ? "" : "\\n" + node.attributes);
    for (const size_t operand : node.operands) text += fmt::format("  {} -> {};\n", nodes_[operand].name, node.name);
  }
  return text + "}\n";
}

}  // namespace burnish
