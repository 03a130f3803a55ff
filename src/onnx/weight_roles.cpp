#include "onnx/weight_roles.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/errors.h"
#include "onnx/node_order.h"
#include "onnx/registry.h"

namespace burnish::importer {
namespace {

struct Use {
  const NodeDef* node;
  size_t position;

  const Role& role() const { return node->known != nullptr ? node->known->role(position) : kData; }
};

struct Verdict {
  bool trains;
  std::string reason;
  bool is_bias_or_norm = false;
  bool is_running_statistic = false;
};

// Added masks hold huge negative numbers; multiplied ones hold zeros and ones, both.
bool looks_like_mask(const Array& value) {
  constexpr double kMasking = -1e4;
  int64_t zeros = 0;
  int64_t ones = 0;
  for (int64_t i = 0; i < value.size(); ++i) {
    const auto element = value.get<double>(i);
    if (element <= kMasking || std::isinf(element)) return true;
    if (element != 0 && element != 1) return false;
    ++(element == 0 ? zeros : ones);
  }
  return zeros > 0 && ones > 0;
}

// All ones for the scale, which is the second operand, and all zeros for the bias.
bool is_identity_of_norm(const Array& value, size_t position) {
  const auto is_neutral = [&](double element) { return element == (position == 1 ? 1 : 0); };
  return std::ranges::all_of(value.to_vector<double>(), is_neutral);
}

std::string describe(std::string_view noun, const NodeDef& node) {
  const bool starts_with_vowel = std::string_view("AEIOU").find(node.op.substr(0, 1)) != std::string_view::npos;
  return fmt::format("{} of {} {}", noun, starts_with_vowel ? "an" : "a", node.op);
}

class RoleFinder {
 public:
  explicit RoleFinder(const LinkedGraph& linked)
      : uses_(linked.slots), aliases_(linked.slots), producers_(linked.slots), is_data_(linked.slots) {
    survey(linked.graph);
  }

  const std::vector<WeightBinding>& bindings() const { return bindings_; }

  // Follows the tensor through nodes that see no data, such as a Transpose, to where it meets some.
  // One use that must not change outweighs any that could train.
  Verdict judge(const Name& name, const Array& value) const {
    if (!is_float(value.dtype())) return {false, "not floating-point"};
    if (size_of(value.dtype()) == 1) return {false, "quantised"};
    Verdict verdict{false, "no output's derivative depends on it"};
    if (!name || value.size() == 0) return verdict;
    std::vector<int> pending{name.slot};
    std::unordered_set<int> seen;
    const bool is_sparse = !uses_[name.slot].empty() && uses_[name.slot][0].node->op == "Constant";
    while (!pending.empty()) {
      const int slot = pending.back();
      pending.pop_back();
      for (const int alias : aliases_[slot]) {
        if (seen.insert(alias).second) pending.push_back(alias);
      }
      for (const Use& use : uses_[slot]) {
        if (use.role().kind == Role::Unread) continue;
        if (const auto [kind, noun] = use.role(); kind == Role::Setting) {
          return {false, describe(noun, *use.node), false, noun == kRunningMean.noun || noun == kRunningVariance.noun};
        }
        if (is_scalar_at(use, value)) return {false, "a scalar"};
        if (meets_data(*use.node)) {
          if (is_sparse && use.role().kind != Role::Weight) return {false, "sparse, and not a product's weights"};
          Verdict here = judge(use, value);
          if (!here.trains) return here;
          if (!verdict.trains) verdict = std::move(here);
          continue;
        }
        for (const Name& output : use.node->outputs) {
          if (output && seen.insert(output.slot).second) pending.push_back(output.slot);
        }
      }
    }
    return verdict;
  }

  bool is_looked_up(const Name& name) const {
    return name && std::ranges::any_of(uses_[name.slot],
                                       [](const Use& use) { return use.node->op == "Gather" && use.position == 0; });
  }

 private:
  void survey(const GraphDef& graph) {
    for (const Name& input : graph.inputs) {
      if (input) is_data_[input.slot] = true;
    }
    bindings_.insert(bindings_.end(), graph.weights.begin(), graph.weights.end());
    for (const NodeDef& node : graph.nodes) {
      for (const GraphPtr& inner : subgraphs_of(node)) {
        survey(*inner);
        for (size_t i = 0; node.op == "If" && i < std::min(inner->outputs.size(), node.outputs.size()); ++i) {
          if (node.outputs[i]) aliases_[inner->outputs[i].slot].push_back(node.outputs[i].slot);
        }
      }
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i]) uses_[node.inputs[i].slot].push_back({&node, i});
      }
      const bool gives_data = meets_data(node);
      for (const Name& output : node.outputs) {
        if (!output) continue;
        producers_[output.slot] = &node;
        is_data_[output.slot] = gives_data;
      }
    }
  }

  // The shape of the data is not data, and neither is a setting computed from it.
  bool meets_data(const NodeDef& node) const {
    if (node.op == "Shape" || node.op == "Size") return false;
    if (node.op == "CastLike") return !node.inputs.empty() && node.inputs[0] && is_data_[node.inputs[0].slot];
    return std::ranges::any_of(slots_read_by(node), [&](int slot) { return is_data_[slot]; });
  }

  bool takes_result_of(const NodeDef& node, std::string_view op) const {
    return std::ranges::any_of(node.inputs, [&](const Name& input) {
      return input && producers_[input.slot] != nullptr && producers_[input.slot]->op == op;
    });
  }

  bool adds_to_product(const Use& use) const { return use.node->op == "Add" && takes_result_of(*use.node, "MatMul"); }

  // PyTorch exports a group norm as an instance norm between Reshapes, with ones and zeros that are no parameters.
  bool is_in_group_norm(const NodeDef& node) const {
    if (node.op != "InstanceNormalization" || node.outputs.empty() || !node.outputs[0]) return false;
    const std::vector<Use>& uses = uses_[node.outputs[0].slot];
    return takes_result_of(node, "Reshape") && uses.size() == 1 && uses[0].node->op == "Reshape";
  }

  // A layer with one output has a bias of one element, which is no scalar in this sense.
  bool is_scalar_at(const Use& use, const Array& value) const {
    if (value.size() != 1) return false;
    const Role::Kind kind = use.role().kind;
    if (kind == Role::Weight || kind == Role::Bias) return false;
    if (kind == Role::Data) return value.rank() == 0 || meets_data(*use.node);
    return value.rank() == 0 || !adds_to_product(use);
  }

  Verdict judge(const Use& use, const Array& value) const {
    if (use.node->op == "Mul" && takes_result_of(*use.node, "DynamicQuantizeLinear"))
      return {false, "scales of a quantised weight"};
    if (is_in_group_norm(*use.node) && is_identity_of_norm(value, use.position)) return {false, "part of a group norm"};
    const Role& role = use.role();
    const std::string reason = describe(role.noun, *use.node);
    if (role.kind == Role::Statistic) return {false, reason};
    if (role.kind != Role::Operand) return {true, reason, role.kind == Role::Bias};
    if (looks_like_mask(value)) return {false, "a mask"};
    return {true, reason, std::ranges::count_if(value.shape(), [](int64_t length) { return length > 1; }) <= 1};
  }

  std::vector<std::vector<Use>> uses_;
  std::vector<std::vector<int>> aliases_;  // from a branch's result to the output of its If
  std::vector<const NodeDef*> producers_;
  std::vector<bool> is_data_;
  std::vector<WeightBinding> bindings_;
};

}  // namespace

void assign_roles(const LinkedGraph& linked, const Arrays& values, std::vector<WeightInfo>& weights) {
  for (WeightInfo& weight : weights) weight.reason = "unused";
  const RoleFinder finder(linked);
  for (const auto& [name, index] : finder.bindings()) {
    Verdict verdict = finder.judge(name, values[index]);
    weights[index].trains = verdict.trains;
    weights[index].reason = std::move(verdict.reason);
    weights[index].is_bias_or_norm = verdict.is_bias_or_norm;
    weights[index].is_table = finder.is_looked_up(name);
    weights[index].is_running_statistic = verdict.is_running_statistic;
  }
}

}  // namespace burnish::importer
