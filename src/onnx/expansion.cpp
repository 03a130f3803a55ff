#include "onnx/expansion.h"

#include "core/errors.h"
#include "onnx/limits.h"

namespace burnish::importer {
namespace {

constexpr int kDeepest = 64;
constexpr size_t kMostBytes = size_t{1} << 30;

// What a copy takes. Tensors and graphs are shared.
template <class Value>
size_t copied_bytes(const Value& /*value*/) {
  return sizeof(Value);
}

size_t copied_bytes(const std::string& text) { return sizeof(std::string) + text.size(); }
size_t copied_bytes(const Name& name) { return copied_bytes(name.text); }
size_t copied_bytes(const Attribute& attribute);

template <class Element>
size_t copied_bytes(const std::vector<Element>& list) {
  size_t bytes = 0;
  for (const Element& element : list) bytes += copied_bytes(element);
  return bytes;
}

size_t copied_bytes(const Attribute& attribute) {
  return sizeof attribute + attribute.name.size() +
         std::visit([](const auto& value) { return copied_bytes(value); }, attribute.value);
}

}  // namespace

void Expansion::add(const NodeDef& node, int depth) {
  if (depth > kDeepest) reject("its functions and subgraphs nest more than {} deep; inline some of them", kDeepest);
  if (++nodes_ > kMostNodes) reject("its functions expand to more than {} nodes; split the model", kMostNodes);
  add_bytes(node.name.size() + node.qualified_op().size() + node.overload.size() + node.module.size() +
            copied_bytes(node.inputs) + copied_bytes(node.outputs) + copied_bytes(node.attributes));
  for (const GraphPtr& graph : subgraphs_of(node))
    add_bytes(copied_bytes(graph->inputs) + copied_bytes(graph->outputs));
}

void Expansion::add(const Attribute& attribute, int depth) {
  add_bytes(copied_bytes(attribute));
  const auto* graph = std::get_if<GraphPtr>(&attribute.value);
  if (graph == nullptr) return;
  for (const NodeDef& node : (*graph)->nodes) {
    add(node, depth + 1);
    for (const Attribute& inner : node.attributes) add(inner, depth + 1);
  }
}

void Expansion::add_bytes(size_t bytes) {
  bytes_ += bytes;
  if (bytes_ > kMostBytes) reject("its nodes' names and attributes expand to more than 1 GiB; split the model");
}

}  // namespace burnish::importer
