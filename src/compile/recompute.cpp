#include "compile/recompute.h"

#include <algorithm>
#include <unordered_set>

#include "compile/stretches.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/op_kinds.h"
#include "ops/layer_norm.h"

namespace burnish::compile {
namespace {

using namespace ir;

// The same elements under another name, so that what is computed from them is not merged with its first computation.
class Barrier final : public View {
 public:
  std::string_view name() const override { return "Barrier"; }
  Types infer(const Types& inputs) const override { return {inputs[0]}; }
  std::optional<Layout> layout(const Layout& operand) const override { return operand; }
  Value adjoint(const Values&, const Value& cotangent) const override { return cotangent; }
};

bool is_cheap(const Value& x) { return is_one_of<Elementwise, Convert, View, LayerNorm>(x.node()->op()); }
bool is_always_there(const Value& x) { return x.node()->is_static() || x.made_by<Parameter>() != nullptr; }

class Recomputer {
 public:
  Recomputer(const Values& outputs, const Values& forward) : order_(topological_order(forward)) {
    forward_.insert(order_.begin(), order_.end());
    for (const NodePtr& node :
         topological_order(outputs, [&](const NodePtr& other) { return forward_.contains(other); })) {
      for (Value input : node->inputs()) {
        if (!forward_.contains(input.node())) continue;
        while (input.made_by<View>() != nullptr) input = input.input(0);
        if (!is_always_there(input)) kept_.insert(input);
      }
    }
  }

  int64_t kept_bytes() const {
    int64_t bytes = 0;
    for (const Value& value : kept_) bytes += static_cast<int64_t>(value.type().bytes());
    return bytes;
  }

  void drop_values(const Values& forward, int64_t most_bytes) {
    const std::unordered_set<Value> read = kept_;
    for (const NodePtr& node : order_) {
      if (const Value value(node, 0); kept_.contains(value) && is_cheap(value)) drop_if_worth_it(value);
    }
    if (kept_bytes() <= most_bytes) return;
    const Stretches stretches = choose_stretches(forward, read, kept_, most_bytes);
    std::erase_if(kept_, [&](const Value& value) { return stretches.nodes.contains(value.node()); });
    kept_.insert(stretches.checkpoints.begin(), stretches.checkpoints.end());
  }

  Values rebuild(const Values& outputs) {
    const auto is_forward = [&](const NodePtr& node) { return forward_.contains(node); };
    return rewrite(
        outputs,
        [&](const NodePtr& node, Values inputs) {
          if (is_forward(node)) return Values();
          for (Value& input : inputs) input = is_forward(input.node()) && is_dropped(input) ? again(input) : input;
          return reapply(node, inputs);
        },
        is_forward);
  }

 private:
  // It is worth it if the operands that would have to be kept instead are smaller.
  void drop_if_worth_it(const Value& value) {
    constexpr size_t kMostSteps = 32;
    std::unordered_set<Value> seen;
    Values needed;
    size_t bytes = 0;
    for (Values pending = value.node()->inputs(); !pending.empty();) {
      const Value operand = pending.back();
      pending.pop_back();
      if (is_always_there(operand) || kept_.contains(operand) || !seen.insert(operand).second) continue;
      if (seen.size() > kMostSteps) return;
      const bool is_small = operand.made_by<View>() == nullptr && 2 * operand.size() < value.size();
      if (is_cheap(operand) && !is_small) {
        pending.insert(pending.end(), operand.node()->inputs().begin(), operand.node()->inputs().end());
      } else {
        needed.push_back(operand);
        bytes += operand.type().bytes();
      }
    }
    if (bytes >= value.type().bytes()) return;
    kept_.erase(value);
    kept_.insert(needed.begin(), needed.end());
  }

  // A broadcast that is reshaped, as attention's shared heads are, is a copy that is larger than what it repeats.
  bool is_dropped(Value x) const {
    bool is_copied = false;
    for (; x.made_by<View>() != nullptr; x = x.input(0))
      is_copied = is_copied || (x.made_by<Reshape>() != nullptr && x.input(0).made_by<Broadcast>() != nullptr);
    return !is_always_there(x) && (is_copied || !kept_.contains(x));
  }

  // With a stack of its own, since a stretch may be long.
  Value again(const Value& wanted) {
    for (Values pending{wanted}; !pending.empty();) {
      const Value x = pending.back();
      const size_t waiting = pending.size();
      if (again_.contains(x)) {
        pending.pop_back();
      } else if (is_always_there(x) || kept_.contains(x)) {
        again_[x] = x.node()->is_static() ? x : make<Barrier>({x});
      } else {
        Values inputs = x.node()->inputs();
        std::ranges::copy_if(inputs, std::back_inserter(pending), [&](const Value& y) { return !again_.contains(y); });
        if (pending.size() > waiting) continue;
        for (Value& input : inputs) input = again_.at(input);
        const OriginScope scope(*x.node());
        again_[x] = reapply(x.node(), inputs)[x.index()];
      }
    }
    return again_.at(wanted);
  }

  std::vector<NodePtr> order_;
  std::unordered_set<NodePtr> forward_;
  std::unordered_set<Value> kept_;  // from the forward pass, for the backward one; never a view
  std::unordered_map<Value, Value> again_;
};

}  // namespace

ir::Values recompute(const ir::Values& outputs, const ir::Values& forward, int64_t least_bytes, int64_t most_bytes) {
  Recomputer recomputer(outputs, forward);
  if (recomputer.kept_bytes() < std::min(least_bytes, most_bytes)) return outputs;
  recomputer.drop_values(forward, most_bytes);
  return recomputer.rebuild(outputs);
}

}  // namespace burnish::compile
