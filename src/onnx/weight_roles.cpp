#include "onnx/weight_roles.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/errors.h"
#include "onnx/fixed_tables.h"
#include "onnx/value_flow.h"

namespace burnish::importer {
namespace {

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

// All ones for the scale and all zeros for the bias.
bool is_identity_of_norm(const Use& use, const Array& value) {
  const double neutral = use.role().noun == kScale.noun ? 1 : 0;
  return use.node->op.ends_with("Normalization") &&
         std::ranges::all_of(value.to_vector<double>(), [&](double element) { return element == neutral; });
}

bool is_vector(const Array& value) {
  return std::ranges::count_if(value.shape(), [](int64_t length) { return length > 1; }) <= 1;
}

std::string describe(std::string_view noun, const NodeDef& node) {
  const bool starts_with_vowel = std::string_view("AEIOU").find(node.op.substr(0, 1)) != std::string_view::npos;
  return fmt::format("{} of {} {}", noun, starts_with_vowel ? "an" : "a", node.op);
}

class RoleFinder {
 public:
  explicit RoleFinder(const ValueFlow& flow) : flow_(flow) {}

  // What its uses allow to train may still be no parameter, by the file's word or by its own numbers.
  Verdict judge(const WeightBinding& stored, const Array& value) const {
    Verdict verdict = judge_uses(stored, value);
    if (!verdict.trains) return verdict;
    if (const std::string_view formula = formula_behind(value); !formula.empty()) return {false, std::string(formula)};
    if (stored.provenance == Provenance::NoParameter) return {false, "not a parameter in PyTorch"};
    return verdict;
  }

  bool is_looked_up(const Name& name) const {
    return name && std::ranges::any_of(flow_.slots[name.slot].uses,
                                       [](const Use& use) { return use.node->op == "Gather" && use.position == 0; });
  }

 private:
  // Follows the tensor through nodes that see no data, such as a Transpose, to where it meets some.
  // One use that must not change outweighs any that could train.
  Verdict judge_uses(const WeightBinding& stored, const Array& value) const {
    if (!is_float(value.dtype())) return {false, "not floating-point"};
    if (size_of(value.dtype()) == 1) return {false, "quantised"};
    Verdict verdict{false, "no output's derivative depends on it"};
    if (!stored.name || value.size() == 0) return verdict;
    std::vector<int> pending{stored.name.slot};
    std::unordered_set<int> seen;
    const std::vector<Use>& own_uses = flow_.slots[stored.name.slot].uses;
    const bool is_sparse = !own_uses.empty() && own_uses[0].node->op == "Constant";
    while (!pending.empty()) {
      const ValueFlow::Facts& facts = flow_.slots[pending.back()];
      pending.pop_back();
      for (const int alias : facts.aliases) {
        if (seen.insert(alias).second) pending.push_back(alias);
      }
      for (const Use& use : facts.uses) {
        if (use.role().kind == Role::Unread) continue;
        if (const auto [kind, noun] = use.role(); kind == Role::Setting) {
          return {false, describe(noun, *use.node), false, noun == kRunningMean.noun || noun == kRunningVariance.noun};
        }
        if (is_scalar_at(use, value)) return {false, "a scalar"};
        if (scales_levels(use)) return {false, "scales of a quantised weight"};
        if (flow_.meets_data(*use.node)) {
          if (is_sparse && use.role().kind != Role::Weight) return {false, "sparse, and not a product's weights"};
          Verdict here = judge_meeting(use, stored, value);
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

  // Where the tensor meets the data.
  Verdict judge_meeting(const Use& use, const WeightBinding& stored, const Array& value) const {
    const Role& role = use.role();
    const bool may_be_dummy = stored.provenance == Provenance::Inline || is_in_group_norm(*use.node);
    if (role.kind == Role::Bias && may_be_dummy && is_identity_of_norm(use, value)) {
      return {false, "part of a norm that has no parameters"};
    }
    const std::string reason = describe(role.noun, *use.node);
    if (role.kind == Role::Statistic) return {false, reason};
    if (role.kind != Role::Operand) return {true, reason, role.kind == Role::Bias};
    if (looks_like_mask(value)) return {false, "a mask"};
    const std::string& name = stored.name.text;
    const bool is_parameter =
        stored.provenance == Provenance::Parameter || name.ends_with(".weight") || name.ends_with(".bias");
    if (!is_parameter && is_vector(value) && flow_.feeds_a_layer(use.node->outputs[0])) {
      return {false, "scaling of the input"};
    }
    return {true, reason, is_vector(value)};
  }

  // True for a scale or a zero point in a dequantisation that is written out. Scales may be looked up beside their
  // rows.
  bool scales_levels(const Use& use, int lookups_left = 3) const {
    const NodeDef& node = *use.node;
    if (node.op == "Mul" && flow_.takes_result_of(node, "DynamicQuantizeLinear")) return true;
    if (node.op == "Mul" || node.op == "Sub") {
      return !flow_.slots[node.inputs[use.position].slot].is_levels &&
             flow_.any_input(node, &ValueFlow::Facts::is_levels);
    }
    if (lookups_left == 0 || (node.op != "Gather" && node.op != "Unsqueeze") || !node.outputs[0]) return false;
    return std::ranges::any_of(flow_.slots[node.outputs[0].slot].uses,
                               [&](const Use& next) { return scales_levels(next, lookups_left - 1); });
  }

  // PyTorch exports a group norm as an instance norm between Reshapes, with ones and zeros that are no parameters.
  bool is_in_group_norm(const NodeDef& node) const {
    if (node.op != "InstanceNormalization" || node.outputs.empty() || !node.outputs[0]) return false;
    const std::vector<Use>& uses = flow_.slots[node.outputs[0].slot].uses;
    return flow_.takes_result_of(node, "Reshape") && uses.size() == 1 && uses[0].node->op == "Reshape";
  }

  // A layer with one output has a bias of one element, which is no scalar in this sense.
  bool is_scalar_at(const Use& use, const Array& value) const {
    if (value.size() != 1) return false;
    const Role::Kind kind = use.role().kind;
    if (kind == Role::Weight || kind == Role::Bias) return false;
    if (kind == Role::Data) return value.rank() == 0 || flow_.meets_data(*use.node);
    return value.rank() == 0 || use.node->op != "Add" || !flow_.takes_result_of(*use.node, "MatMul");
  }

  const ValueFlow& flow_;
};

}  // namespace

void assign_roles(const LinkedGraph& linked, const Arrays& values, std::vector<WeightInfo>& weights) {
  for (WeightInfo& weight : weights) weight.reason = "unused";
  const ValueFlow flow(linked, values);
  const RoleFinder finder(flow);
  for (const WeightBinding& stored : flow.bindings) {
    Verdict verdict = finder.judge(stored, values[stored.weight]);
    WeightInfo& weight = weights[stored.weight];
    weight.trains = verdict.trains;
    weight.reason = std::move(verdict.reason);
    weight.is_bias_or_norm = verdict.is_bias_or_norm;
    weight.is_table = finder.is_looked_up(stored.name);
    weight.is_running_statistic = verdict.is_running_statistic;
  }
}

}  // namespace burnish::importer
