#include "onnx/tracer.h"

#include "core/errors.h"
#include "graph/leaves.h"
#include "onnx/call.h"
#include "onnx/registry.h"

namespace burnish::importer {

Items Tracer::run(const GraphDef& graph, const Items& arguments) {
  if (arguments.size() != graph.inputs.size()) {
    reject("the graph takes {} inputs, but was given {}", graph.inputs.size(), arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (graph.inputs[i]) items_[graph.inputs[i].slot] = arguments[i];
  }
  for (const auto& [name, weight] : graph.weights) {
    if (name) items_[name.slot] = weights_[weight];
  }
  for (const NodeDef& node : graph.nodes) run(node);
  Items results;
  for (const Name& output : graph.outputs) results.push_back(item(output));
  return results;
}

void Tracer::run(const NodeDef& node) {
  const std::string origin = node.origin();
  const ir::OriginScope scope(origin);
  try {
    Items results = node.known->import(Call(node, *this));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i]) continue;
      if (i >= results.size()) reject("it lists {} outputs, but gives only {}", node.outputs.size(), results.size());
      items_[node.outputs[i].slot] = std::move(results[i]);
    }
  } catch (...) {
    ir::rethrow_at(origin);
  }
}

Array Tracer::read(const ir::Value& value) const {
  const auto* leaf = value.made_by<ir::Constant>();
  return leaf != nullptr ? leaf->value : reader_->read(value);
}

}  // namespace burnish::importer
