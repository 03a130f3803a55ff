#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "graph/node.h"

namespace burnish::ir {

/// A function: outputs computed from parameters.
struct Graph {
  Values inputs, outputs;
};

/// The nodes that `outputs` need, each after its operands, and those of an earlier output first.
/// The walk leaves out the nodes for which `stop` is true, and what only they need.
std::vector<NodePtr> topological_order(const Values& outputs, const std::function<bool(const NodePtr&)>& stop = {});

/// Gives a node's new results from its new operands, or nothing to keep its op.
using Rewriter = std::function<Values(const NodePtr& node, const Values& inputs)>;

/// Rebuilds `outputs` from the leaves up. Nodes that nothing changed are kept, and dead ones fall away.
/// The walk does not go below a node for which `is_leaf` is true: the rewriter gets its operands as they are.
Values rewrite(const Values& outputs, const Rewriter& rewriter,
               const std::function<bool(const NodePtr&)>& is_leaf = {});

/// The node's op on other operands; the node itself if they are the same.
Values reapply(const NodePtr& node, const Values& inputs);

/// `outputs`, with each value of `from` replaced by its partner in `to`.
Values substitute(const Values& outputs, const Values& from, const Values& to);

/// The graph's outputs for these arguments, as nodes of the caller's graph.
inline Values call(const Graph& graph, const Values& arguments) {
  return substitute(graph.outputs, graph.inputs, arguments);
}

/// For each value, the nodes that read it: once per operand, and a null for each time it is an output.
using Users = std::unordered_map<Value, std::vector<const Node*>>;
Users users_in(const Values& outputs);

/// The same, found when it is first asked for, since many a pass meets nothing to change.
class LazyUsers {
 public:
  explicit LazyUsers(Values outputs) : outputs_(std::move(outputs)) {}

  /// Empty for a value that nothing reads.
  const std::vector<const Node*>& of(const Value& value) {
    if (users_.empty()) users_ = users_in(outputs_);
    return users_[value];
  }

 private:
  Values outputs_;
  Users users_;
};

/// One line per node.
std::string to_string(const Graph& graph);

}  // namespace burnish::ir
