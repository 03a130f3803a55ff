#include "autodiff/jvp.h"

#include <algorithm>
#include <unordered_set>

#include "core/errors.h"
#include "graph/graph.h"
#include "graph/leaves.h"
#include "graph/linear.h"

namespace burnish::ir {

Values node_jvp(const NodePtr& node, const Values& tangents) {
  const Types& types = node->types();
  if (std::ranges::none_of(types, [](const Type& type) { return is_inexact(type.dtype); })) return Values(types.size());
  const OriginScope scope(*node);
  // Fresh operands keep the two apart where one value is given twice, or one operand depends on another.
  const Values operands = parameters(types_of(node->inputs()));
  const Values parts = node->op().decompose(operands);
  if (parts.empty()) return node->op().jvp(node->inputs(), outputs_of(node), tangents);
  return substitute(jvp(parts, operands, tangents), operands, node->inputs());
}

Values jvp(const Values& outputs, const Values& inputs, const Values& tangents) {
  std::unordered_map<Value, Value> known;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (tangents[i] && tangents[i].type() != inputs[i].type()) {
      reject("a tangent of {} was given for {}", to_string(tangents[i].type()), to_string(inputs[i].type()));
    }
    known[inputs[i]] = is_inexact(inputs[i].dtype()) ? accumulate(known[inputs[i]], tangents[i]) : Value();
  }
  const auto tangents_of = [&](Values values) {
    for (Value& value : values) {
      const auto found = known.find(value);
      value = found == known.end() ? Value() : found->second;
    }
    return values;
  };
  const auto is_input = [&](const NodePtr& node) { return node->types().size() == 1 && known.contains({node, 0}); };
  for (const NodePtr& node : topological_order(outputs, is_input)) {
    const Values incoming = tangents_of(node->inputs());
    if (std::ranges::none_of(incoming, [](const Value& tangent) { return static_cast<bool>(tangent); })) continue;
    const Values outgoing = node_jvp(node, incoming);
    for (int index = 0; index < std::ssize(outgoing); ++index) known.try_emplace({node, index}, outgoing[index]);
  }
  return tangents_of(outputs);
}

}  // namespace burnish::ir
