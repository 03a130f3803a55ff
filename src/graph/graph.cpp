#include "graph/graph.h"

#include <memory_resource>
#include <unordered_set>

#include "core/errors.h"

namespace burnish::ir {

std::vector<NodePtr> topological_order(const Values& outputs, const std::function<bool(const NodePtr&)>& stop) {
  std::vector<NodePtr> order;
  std::pmr::monotonic_buffer_resource memory;  // a compilation walks its graph some thirty times
  std::pmr::unordered_set<const Node*> seen(&memory);
  std::vector<std::pair<const NodePtr*, size_t>> path;  // a node, and its next operand to visit
  const auto enter = [&](const Value& value) {
    if (value && seen.insert(value.node().get()).second && !(stop && stop(value.node()))) {
      path.emplace_back(&value.node(), 0);
    }
  };
  for (const Value& output : outputs) {
    enter(output);
    while (!path.empty()) {
      const NodePtr& node = *path.back().first;
      if (const size_t next = path.back().second++; next < node->inputs().size()) {
        enter(node->inputs()[next]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

Values reapply(const NodePtr& node, const Values& inputs) {
  return inputs == node->inputs() ? outputs_of(node) : ir::apply(node->shared_op(), inputs);
}

Values rewrite(const Values& outputs, const Rewriter& rewriter, const std::function<bool(const NodePtr&)>& is_leaf) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<const Node*, Values> changed(&memory);
  Values new_names;
  const auto renamed = [&](const Values& values) -> const Values& {
    new_names = values;
    for (Value& value : new_names) {
      if (const auto found = changed.find(value.node().get()); found != changed.end()) {
        value = found->second[value.index()];
      }
    }
    return new_names;
  };
  const auto visit = [&](const NodePtr& node, const Values& inputs) {
    const OriginScope scope(*node);
    Values replaced = rewriter(node, inputs);
    if (replaced.empty() && inputs == node->inputs()) return;
    changed[node.get()] = replaced.empty() ? ir::apply(node->shared_op(), inputs) : std::move(replaced);
  };
  const auto visit_if_leaf = [&](const NodePtr& node) {
    if (!is_leaf || !is_leaf(node)) return false;
    visit(node, node->inputs());
    return true;
  };
  for (const NodePtr& node : topological_order(outputs, visit_if_leaf)) visit(node, renamed(node->inputs()));
  return renamed(outputs);
}

Values substitute(const Values& outputs, const Values& from, const Values& to) {
  if (types_of(from) != types_of(to)) fail("a graph was called with arguments of other types than its parameters");
  std::unordered_map<Value, Value> replacements;
  for (size_t i = 0; i < from.size(); ++i) replacements.emplace(from[i], to[i]);
  const auto is_replaced = [&](const NodePtr& node) {
    return node->types().size() == 1 && replacements.contains({node, 0});
  };
  const auto replace = [&](const NodePtr& node, const Values& inputs) {
    Values results = reapply(node, inputs);
    for (int index = 0; index < std::ssize(results); ++index) {
      if (const auto found = replacements.find({node, index}); found != replacements.end()) {
        results[index] = found->second;
      }
    }
    return results;
  };
  return rewrite(outputs, replace, is_replaced);
}

Users users_in(const Values& outputs) {
  Users users;
  for (const NodePtr& node : topological_order(outputs)) {
    for (const Value& input : node->inputs()) users[input].push_back(node.get());
  }
  for (const Value& output : outputs) users[output].push_back(nullptr);
  return users;
}

std::string to_string(const Graph& graph) {
  std::unordered_map<Value, size_t> numbers;
  const auto list = [&](const Values& values, bool with_types) {
    std::string text;
    for (const Value& value : values) {
      text += fmt::format("{}%{}", text.empty() ? "" : ", ", numbers.emplace(value, numbers.size()).first->second);
      if (with_types) text += ": " + to_string(value.type());
    }
    return text;
  };
  std::string text = fmt::format("graph({})\n", list(graph.inputs, true));
  for (const NodePtr& node : topological_order(graph.outputs)) {
    if (numbers.contains({node, 0})) continue;
    const std::string attributes = node->op().attributes();
    text += fmt::format("  {} = {}", list(outputs_of(node), true), node->op().name());
    if (!attributes.empty()) text += "{" + attributes + "}";
    text += "(" + list(node->inputs(), false) + ")\n";
  }
  return text + "  return " + list(graph.outputs, false) + "\n";
}

}  // namespace burnish::ir
