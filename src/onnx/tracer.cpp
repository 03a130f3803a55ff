#include "onnx/tracer.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/graph.h"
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
  if (leaf != nullptr) return leaf->value;
  if (!loop_variables_.empty()) {
    for (const ir::NodePtr& node : ir::topological_order({value}, &ir::Node::is_static)) {
      if (std::ranges::find(loop_variables_, node, &ir::Value::node) != loop_variables_.end()) throw NeedsUnrolling();
    }
  }
  return reader_->read(value);
}

Items Tracer::run_for_all_steps(const GraphDef& body, const Items& arguments, const ir::Values& variables) {
  // A copy keeps this tracer as it was if the attempt fails.
  Tracer inner = *this;
  inner.is_in_loop_ = true;
  inner.loop_variables_.insert(inner.loop_variables_.end(), variables.begin(), variables.end());
  return inner.run(body, arguments);
}

void Tracer::count_unrolled_step() {
  constexpr int64_t kMostSteps = 20000;
  if (++unrolled_steps_ > kMostSteps) {
    reject("loops whose shapes or conditions change as they go may take {} steps in all; this one may never end",
           kMostSteps);
  }
}

Tracer::Draw Tracer::next_draw() {
  if (is_in_loop_) throw NeedsUnrolling();
  return {random_key_ ? random_key_ : ir::scalar(0, DType::UInt64), draws_++};
}

}  // namespace burnish::importer
