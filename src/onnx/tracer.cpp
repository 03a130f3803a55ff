#include "onnx/tracer.h"

#include <algorithm>

#include "core/claims.h"
#include "core/errors.h"
#include "graph/graph.h"
#include "graph/leaves.h"
#include "graph/views.h"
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
  for (const WeightBinding& stored : graph.weights) {
    if (stored.name) items_[stored.name.slot] = weights_[stored.weight];
  }
  for (const NodeDef& node : graph.nodes) run(node);
  Items results;
  for (const Name& output : graph.outputs) results.push_back(item(output));
  return results;
}

void Tracer::widen(const GraphDef& graph, const ir::Values& inputs) {
  const int64_t narrow = tracing_.widen_from;
  if (inputs.empty() || inputs[0].rank() == 0 || inputs[0].dim(0) == narrow) return;
  Items samples;
  for (const ir::Value& input : inputs) {
    Shape shape = input.shape();
    if (!shape.empty()) shape[0] = narrow;
    samples.emplace_back(shape.empty() ? input : ir::broadcast_to(ir::slice(input, 0, 0, 1), shape));
  }
  Tracer as_exported(static_cast<int>(items_.size()), weights_, *reader_, {});
  as_exported.run(graph, samples);
  widening_ = std::make_shared<const Widening>(as_exported.items_, narrow, inputs[0].dim(0));
}

Items Tracer::import_widened(const NodeDef& node) {
  Items inputs;
  for (const Name& input : node.inputs) inputs.push_back(input ? item(input) : Item());
  Items results = widening_->adjust(node, inputs);
  if (!results.empty()) return results;
  return node.known->import(Call(node, *this).with_inputs(std::move(inputs)));
}

void Tracer::run(const NodeDef& node) {
  const std::string origin = node.origin();
  const ir::OriginScope scope(origin);
  try {
    node.known->require_implemented(node);
    count_parts(1, std::ssize(node.inputs) + 1);
    Items results = widening_ ? import_widened(node) : node.known->import(Call(node, *this));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i]) continue;
      if (i >= results.size()) reject("it lists {} outputs, but gives only {}", node.outputs.size(), results.size());
      if (results[i].tensor) require_few_axes(results[i].tensor.rank());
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

void Tracer::count_parts(int64_t parts, int64_t size) {
  constexpr int64_t kMostOperands = int64_t{1} << 22;
  if (parts > (kMostOperands - *operands_) / size) {
    reject("with this, the model unrolls to more than {} operands; use smaller inputs, or split the model",
           kMostOperands);
  }
  *operands_ += parts * size;
}

Tracer::Draw Tracer::next_draw() {
  if (is_in_loop_) throw NeedsUnrolling();
  return {tracing_.random_key ? tracing_.random_key : ir::scalar(0, DType::UInt64), draws_++};
}

}  // namespace burnish::importer
