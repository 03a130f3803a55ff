#include <algorithm>
#include <ranges>

#include "backend/fused_ops.h"
#include "compile/passes.h"
#include "graph/graph.h"
#include "graph/node_table.h"

namespace burnish::compile {
namespace {

using namespace ir;
using backend::FusedMap;

// Bounds a kernel's registers, which should stay in the first-level cache.
constexpr size_t kLargestGroup = 32;

// For each fusable node, the last node of its group. A node joins a group if all its users are in it, so a group has
// one result, repeats no work and can form no cycle.
NodeTable<const Node*> find_roots(const Values& outputs, const backend::Backend& backend) {
  const Users users = users_in(outputs);
  NodeTable<const Node*> roots;
  NodeTable<size_t> sizes;
  const auto root_of = [&](const Node* node) { return node != nullptr ? roots[node] : nullptr; };
  const auto order = topological_order(outputs);
  for (const NodePtr& node : order | std::views::reverse) {
    if ((node->as<Elementwise>() == nullptr && node->as<Convert>() == nullptr) || !backend.is_tuned(*node)) continue;
    const auto& readers = users.at({node, 0});
    const Node* root = root_of(readers.front());
    // What is static is computed once, when the plan is built.
    const bool joins = root != nullptr && root->is_static() == node->is_static() && sizes[root] < kLargestGroup &&
                       std::ranges::all_of(readers, [&](const Node* reader) { return root_of(reader) == root; });
    ++sizes[roots[node.get()] = joins ? root : node.get()];
  }
  return roots;
}

// A member of a group, with its operands in the new graph.
struct Member {
  NodePtr node;
  Values inputs;
};

Value fuse(const std::vector<Member>& group) {
  const auto member_of = [&](const Value& value) { return std::ranges::find(group, value.node(), &Member::node); };
  Values operands;
  for (const Member& member : group) {
    for (size_t i = 0; i < member.inputs.size(); ++i) {
      if (member_of(member.node->inputs()[i]) == group.end() && std::ranges::count(operands, member.inputs[i]) == 0) {
        operands.push_back(member.inputs[i]);
      }
    }
  }
  std::vector<FusedMap::Instruction> program;
  for (const Member& member : group) {
    FusedMap::Instruction instruction{std::nullopt, member.node->types()[0].dtype, {}};
    if (const auto* op = member.node->as<Elementwise>()) instruction.fn = op->fn;
    for (size_t i = 0; i < member.inputs.size(); ++i) {
      const auto inner = member_of(member.node->inputs()[i]);
      instruction.sources.push_back(inner != group.end()
                                        ? operands.size() + (inner - group.begin())
                                        : std::ranges::find(operands, member.inputs[i]) - operands.begin());
    }
    program.push_back(std::move(instruction));
  }
  return make<FusedMap>(operands, std::move(program));
}

}  // namespace

ir::Values fuse_elementwise(const ir::Values& outputs, const backend::Backend& backend) {
  auto roots = find_roots(outputs, backend);
  std::unordered_map<const Node*, std::vector<Member>> groups;
  return rewrite(outputs, [&](const NodePtr& node, const Values& inputs) -> Values {
    const Node* root = roots[node.get()];
    if (root == nullptr) return {};
    std::vector<Member>& group = groups[root];
    group.push_back({node, inputs});
    if (root != node.get()) return outputs_of(node);
    return {fuse(groups.extract(root).mapped())};
  });
}

}  // namespace burnish::compile
