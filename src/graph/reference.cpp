#include "graph/reference.h"

#include "core/errors.h"
#include "graph/leaves.h"
#include "graph/views.h"

namespace burnish::ir {

void ReferenceEvaluator::bind(const Value& parameter, Array array) {
  if (array.type() != parameter.type()) {
    reject("expected {}, but got {}", to_string(parameter.type()), to_string(array.type()));
  }
  results_[parameter.node()] = {std::move(array)};
}

Array ReferenceEvaluator::operator()(const Value& value) {
  const auto is_known = [&](const NodePtr& node) { return results_.contains(node); };
  for (const NodePtr& node : topological_order({value}, is_known)) {
    Arrays inputs;
    for (const Value& input : node->inputs()) inputs.push_back(results_.at(input.node())[input.index()]);
    try {
      results_.emplace(node, evaluate(node->op(), inputs));
    } catch (...) {
      rethrow_at(node->origin());
    }
  }
  return results_.at(value.node())[value.index()];
}

Arrays evaluate(const Op& op, const Arrays& inputs) {
  if (const auto* leaf = dynamic_cast<const Constant*>(&op)) return {leaf->value};
  if (const auto* reshape = dynamic_cast<const Reshape*>(&op)) return {inputs[0].reshaped(reshape->shape)};
  if (dynamic_cast<const Parameter*>(&op) != nullptr) fail("a value that is not known yet was read while tracing");
  const Types types = types_of(inputs);
  const Values operands = parameters(types);
  if (const Values parts = op.decompose(operands); !parts.empty()) return evaluate(Graph{operands, parts}, inputs);
  Arrays outputs;
  for (const Type& type : op.infer(types)) outputs.push_back(Array::uninitialized(type));
  op.evaluate(inputs, outputs);
  return outputs;
}

Arrays evaluate(const Graph& graph, const Arrays& inputs) {
  if (inputs.size() != graph.inputs.size()) reject("expected {} inputs, got {}", graph.inputs.size(), inputs.size());
  ReferenceEvaluator evaluator;
  for (size_t i = 0; i < inputs.size(); ++i) evaluator.bind(graph.inputs[i], inputs[i]);
  Arrays outputs;
  for (const Value& output : graph.outputs) {
    // Strings may point to text that the evaluator's other results own.
    outputs.push_back(output.dtype() == DType::String ? evaluator(output).copy() : evaluator(output));
  }
  return outputs;
}

}  // namespace burnish::ir
