#include <algorithm>
#include <array>
#include <ranges>

#include "backend/fused_ops.h"
#include "compile/passes.h"
#include "graph/graph.h"
#include "graph/leaves.h"
#include "graph/node_table.h"

namespace burnish::compile {
namespace {

using namespace ir;
using backend::FusedMap;

// Bounds a kernel's registers, which should stay in the first-level cache.
constexpr size_t kLargestGroup = 32;

// The last nodes of the groups that a node is in.
using Roots = std::vector<const Node*>;

// A node joins a group if all its users are in it, so a group has one result and can form no cycle. It joins several
// only if it is cheap and they read its operands anyway, as SiLU and its gradient do those of the sigmoid.
class Grouping {
 public:
  Grouping(const Values& outputs, const backend::Backend& backend)
      : users_(users_in(outputs)), may_repeat_(backend.device() == nullptr) {
    const auto order = topological_order(outputs);
    for (const NodePtr& node : order | std::views::reverse) {
      if ((node->as<Elementwise>() == nullptr && node->as<Convert>() == nullptr) || !backend.is_tuned(*node)) continue;
      Roots roots = groups_to_join({node, 0});
      if (roots.empty()) roots = {node.get()};
      for (const Node* root : roots) ++sizes_[root];
      roots_[node.get()] = std::move(roots);
    }
  }

  /// Empty for a node that is not fused.
  Roots roots_of(const Node* node) { return node != nullptr ? roots_[node] : Roots(); }

 private:
  Roots groups_to_join(const Value& value) {
    constexpr size_t kMostRepeats = 2;
    Roots wanted;
    for (const Node* reader : users_.at(value)) {
      const Roots roots = roots_of(reader);
      for (const Node* root : roots) {
        // What is static is computed once, when the plan is built.
        if (root->is_static() != value.node()->is_static() || sizes_[root] >= kLargestGroup) return {};
        if (std::ranges::count(wanted, root) == 0) wanted.push_back(root);
      }
      if (roots.empty() || wanted.size() > kMostRepeats) return {};
    }
    const auto is_at_hand = [&](const Node* root) { return follows_from_reads(value, root, 0); };
    return wanted.size() == 1 || (may_repeat_ && std::ranges::all_of(wanted, is_at_hand)) ? wanted : Roots();
  }

  bool follows_from_reads(const Value& value, const Node* root, int depth) {
    constexpr int kDeepest = 5;
    using enum Fn;
    const auto* op = value.made_by<Elementwise>();
    if (op == nullptr || depth == kDeepest ||
        std::ranges::count(std::array{Add, Sub, Mul, Neg, Clamp, Less, Sigmoid, Tanh}, op->fn) == 0)
      return false;
    return std::ranges::all_of(value.node()->inputs(), [&](const Value& operand) {
      return uniform_value(operand) || is_read_by(operand, root) || follows_from_reads(operand, root, depth + 1);
    });
  }

  bool is_read_by(const Value& value, const Node* root) {
    constexpr size_t kMostReaders = 16;  // keeps the pass linear
    const auto& readers = users_.at(value);
    return readers.size() <= kMostReaders && std::ranges::any_of(readers, [&](const Node* reader) {
             return std::ranges::count(roots_of(reader), root) > 0;
           });
  }

  Users users_;
  bool may_repeat_;
  NodeTable<Roots> roots_;
  NodeTable<size_t> sizes_;
};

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
  Grouping grouping(outputs, backend);
  std::unordered_map<const Node*, std::vector<Member>> groups;
  return rewrite(outputs, [&](const NodePtr& node, const Values& inputs) -> Values {
    const Roots roots = grouping.roots_of(node.get());
    if (roots.empty()) return {};
    for (const Node* root : roots) groups[root].push_back({node, inputs});
    if (roots[0] != node.get()) return outputs_of(node);
    return {fuse(groups.extract(roots[0]).mapped())};
  });
}

}  // namespace burnish::compile
