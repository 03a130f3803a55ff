#include "graph/graph.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/node_table.h"

namespace burnish::ir {

namespace {

// Depth first, with a stack of its own. `enter` says whether to go below a node that is met for the first time, and
// `leave` is called for each such node after its operands.
template <class Entry, class Enter, class Leave>
void walk(const Values& outputs, NodeTable<Entry>& seen, const Enter& enter, const Leave& leave) {
  std::vector<std::pair<const NodePtr*, size_t>> path;  // a node, and its next operand to visit
  const auto meet = [&](const Value& value) {
    if (value && seen.add(value.node().get()) && enter(value.node())) path.emplace_back(&value.node(), 0);
  };
  for (const Value& output : outputs) {
    meet(output);
    while (!path.empty()) {
      const NodePtr& node = *path.back().first;
      if (const size_t next = path.back().second++; next < node->inputs().size()) {
        meet(node->inputs()[next]);
      } else {
        leave(node);
        path.pop_back();
      }
    }
  }
}

}  // namespace

std::vector<NodePtr> topological_order(const Values& outputs, const std::function<bool(const NodePtr&)>& stop) {
  std::vector<NodePtr> order;
  NodeTable<bool> seen;
  walk(
      outputs, seen, [&](const NodePtr& node) { return !(stop && stop(node)); },
      [&](const NodePtr& node) { order.push_back(node); });
  return order;
}

Values reapply(const NodePtr& node, const Values& inputs) {
  return outputs_of(inputs == node->inputs() ? node : std::make_shared<const Node>(*node, inputs));
}

Values rewrite(const Values& outputs, const Rewriter& rewriter, const std::function<bool(const NodePtr&)>& is_leaf) {
  // Each node is rewritten as the walk leaves it, while it is in cache.
  Values results;
  NodeTable<size_t> ends;  // of a changed node's results, which that list has backwards; or zero
  Values new_names;
  const auto is_changed = [&](const Value& value) { return value && ends[value.node().get()] > 0; };
  const auto renamed = [&](const Values& values) -> const Values& {
    new_names.clear();
    for (const Value& value : values) {
      new_names.push_back(is_changed(value) ? results[ends[value.node().get()] - 1 - value.index()] : value);
    }
    return new_names;
  };
  const auto visit = [&](const NodePtr& node, const Values& inputs) {
    const OriginScope scope(*node);
    Values replaced = rewriter(node, inputs);
    if (replaced.empty() && inputs == node->inputs()) return;
    if (replaced.empty()) replaced = reapply(node, inputs);
    std::move(replaced.rbegin(), replaced.rend(), std::back_inserter(results));
    ends[node.get()] = results.size();
  };
  const auto enter = [&](const NodePtr& node) {
    if (!is_leaf || !is_leaf(node)) return true;
    visit(node, node->inputs());
    return false;
  };
  walk(outputs, ends, enter, [&](const NodePtr& node) {
    visit(node, std::ranges::any_of(node->inputs(), is_changed) ? renamed(node->inputs()) : node->inputs());
  });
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
