#include "compile/schedule.h"

#include <algorithm>
#include <utility>

#include "graph/graph.h"
#include "graph/node_table.h"

namespace burnish::compile {

// Shallow outputs go first, so each weight's gradient is taken as soon as the backward pass reaches it. Deep operands
// go first, so that cheap ones are made just before their use.
std::vector<ir::NodePtr> schedule(const ir::Values& checks, const ir::Values& outputs) {
  ir::Values roots = checks;
  roots.insert(roots.end(), outputs.begin(), outputs.end());
  ir::NodeTable<int> depths;
  const auto depth_of = [&](const ir::Value& value) { return depths[value.node().get()]; };
  for (const ir::NodePtr& node : ir::topological_order(roots)) {
    int depth = 0;
    for (const ir::Value& input : node->inputs()) depth = std::max(depth, depth_of(input) + 1);
    depths[node.get()] = depth;
  }
  std::ranges::stable_sort(roots.begin() + std::ssize(checks), roots.end(), {}, depth_of);

  std::vector<ir::NodePtr> order;
  ir::NodeTable<bool> done;
  ir::Values pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const ir::NodePtr node = pending.back().node();
    const auto waiting = std::ssize(pending);
    for (const ir::Value& input : node->inputs()) {
      if (!done[input.node().get()]) pending.push_back(input);
    }
    if (std::ssize(pending) > waiting) {
      std::ranges::stable_sort(pending.begin() + waiting, pending.end(), {}, depth_of);
      continue;
    }
    pending.pop_back();
    if (!std::exchange(done[node.get()], true)) order.push_back(node);
  }
  return order;
}

}  // namespace burnish::compile
