#include <algorithm>
#include <list>
#include <map>

#include "backend/cuda/passes.h"
#include "graph/graph.h"

namespace burnish::cuda {
namespace {

using namespace ir;
using backend::FusedMap;

// Bounds a kernel's registers and parameters.
constexpr size_t kMostOperands = 48;

// Maps in the order of the graph, which nothing else has read yet. So no path leaves the group and comes back.
using Group = std::vector<NodePtr>;

// A group as one program.
struct Merged {
  MapGroup::Instructions program;
  std::vector<size_t> results;
  Values operands;      // in the new graph
  Values replaced;      // in the old
  NodePtr last_member;  // names the node
};

// 'u' for one element, repeated; 'd' for dense; and 's' for any other strides.
char access_of(const Value& value) {
  const Layout layout = placement_of(value).layout;
  if (layout.is_uniform()) return 'u';
  return layout.is_dense() ? 'd' : 's';
}

class Grouper {
 public:
  explicit Grouper(const Values& outputs) : users_(users_in(outputs)) {}

  Values run(const Values& outputs) && {
    for (const NodePtr& node : topological_order(outputs)) {
      const bool is_map = node->as<FusedMap>() != nullptr && !node->is_static();
      is_map ? add_map(node) : add_other(node);
    }
    close_side_by_side();
    return renamed(outputs);
  }

 private:
  using Groups = std::list<Group>;

  Values renamed(Values values) const {
    for (Value& value : values) value = new_values_.at(value);
    return values;
  }

  void add_other(const NodePtr& node) {
    for (const Value& input : node->inputs()) close_group_of(input);
    const OriginScope scope(*node);
    const Values results = reapply(node, renamed(node->inputs()));
    for (int i = 0; i < std::ssize(results); ++i) new_values_[{node, i}] = results[i];
  }

  void add_map(const NodePtr& node) {
    const auto joined = open_.emplace(open_.end());
    size_t operands = node->inputs().size();
    for (const Value& input : node->inputs()) {
      const auto found = group_of_.find(input.node().get());
      if (found == group_of_.end() || found->second == joined) continue;
      const Groups::iterator group = found->second;
      size_t more = 0;
      for (const NodePtr& member : *group) more += member->inputs().size();
      if (operands + more > kMostOperands) {
        close_group_of(input);
        continue;
      }
      operands += more;
      for (const NodePtr& member : *group) group_of_[joined->emplace_back(member).get()] = joined;
      open_.erase(group);
    }
    group_of_[joined->emplace_back(node).get()] = joined;
  }

  void close_group_of(const Value& value) {
    const auto found = group_of_.find(value.node().get());
    if (found == group_of_.end()) return;
    const Groups::iterator group = found->second;
    emit({merge(*group)});
    for (const NodePtr& member : *group) group_of_.erase(member.get());
    open_.erase(group);
  }

  // What is still open feeds only the graph's outputs, so no two of these depend on each other.
  void close_side_by_side() {
    std::map<std::string, std::vector<Merged>> alike;
    for (const Group& group : open_) {
      Merged merged = merge(group);
      std::string key = MapGroup(merged.program, merged.results, 1).attributes();
      bool is_flat = true;
      for (const Value& operand : merged.operands) {
        const char access = access_of(operand);
        key += access + std::string(name_of(operand.dtype()));
        is_flat = is_flat && access != 's';
      }
      is_flat ? alike[key].push_back(std::move(merged)) : emit({merged});
    }
    for (const auto& [key, repeats] : alike) emit(repeats);
  }

  Merged merge(const Group& group) const {
    const auto is_member = [&](const Node* node) { return std::ranges::count(group, node, &NodePtr::get) > 0; };
    Merged merged{.last_member = group.back()};
    std::unordered_map<Value, size_t> numbers;
    for (const NodePtr& member : group) {
      for (const Value& input : member->inputs()) {
        if (!is_member(input.node().get()) && numbers.emplace(input, merged.operands.size()).second) {
          merged.operands.push_back(new_values_.at(input));
        }
      }
    }
    for (const NodePtr& member : group) {
      const size_t inputs = member->inputs().size();
      const size_t first = merged.operands.size() + merged.program.size();
      for (FusedMap::Instruction instruction : member->as<FusedMap>()->program) {
        for (size_t& source : instruction.sources) {
          source = source < inputs ? numbers.at(member->inputs()[source]) : first + source - inputs;
        }
        merged.program.push_back(std::move(instruction));
      }
      const Value result(member, 0);
      numbers[result] = merged.operands.size() + merged.program.size() - 1;
      if (std::ranges::all_of(users_.at(result), is_member)) continue;
      merged.results.push_back(numbers[result]);
      merged.replaced.push_back(result);
    }
    return merged;
  }

  void emit(const std::vector<Merged>& repeats) {
    Values operands;
    for (const Merged& merged : repeats)
      operands.insert(operands.end(), merged.operands.begin(), merged.operands.end());
    const OriginScope scope(*repeats[0].last_member);
    const Values results =
        ir::apply(std::make_shared<const MapGroup>(repeats[0].program, repeats[0].results, repeats.size()), operands);
    auto next = results.begin();
    for (const Merged& merged : repeats) {
      for (const Value& old : merged.replaced) new_values_[old] = *next++;
    }
  }

  Users users_;
  Groups open_;
  std::unordered_map<const Node*, Groups::iterator> group_of_;
  std::unordered_map<Value, Value> new_values_;
};

}  // namespace

Values group_maps(const Values& outputs) { return Grouper(outputs).run(outputs); }

}  // namespace burnish::cuda
