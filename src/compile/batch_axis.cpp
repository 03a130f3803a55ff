#include "compile/batch_axis.h"

#include <algorithm>
#include <map>
#include <set>

#include "autodiff/scan.h"
#include "compile/index_ranges.h"
#include "compile/part.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"
#include "graph/random.h"
#include "ops/vectors.h"

namespace burnish::compile {
namespace {

using namespace ir;

// That element i of a value depends on no sample but number (i / stride) % batch, and in the same way for each sample.
// With a stride of kShared, that it depends on no sample at all.
struct Claim {
  static constexpr int64_t kShared = 0;

  Value value;
  int64_t stride;
};

// Claims that together imply another. Absent where none are known to.
using Premises = std::optional<std::vector<Claim>>;

int64_t stride_of(const Value& x, int64_t axis) { return element_count(x.shape(), axis + 1, x.rank()); }

// Works from a claim back to the graph's inputs.
class Prover {
 public:
  // `accepts` judges a claim with a stride about the input at a position.
  using Accepts = std::function<bool(size_t position, int64_t stride)>;

  Prover(int64_t batch, const Values& inputs, const std::vector<bool>& has_samples, Accepts accepts)
      : batch_(batch), has_samples_(has_samples), accepts_(std::move(accepts)) {
    for (size_t i = 0; i < inputs.size(); ++i) positions_.emplace(inputs[i], i);
  }

  bool depends_on_samples(const Value& value) {
    if (const auto input = positions_.find(value); input != positions_.end()) return has_samples_[input->second];
    const auto is_settled = [&](const NodePtr& node) { return dependent_.contains(node); };
    for (const NodePtr& node : topological_order({value}, is_settled)) {
      dependent_[node] = std::ranges::any_of(node->inputs(), [&](const Value& x) { return depends_on_samples(x); });
    }
    return dependent_.at(value.node());
  }

  // Depth first with a stack of its own, since graphs are deep.
  bool proves(const Claim& goal) {
    std::vector<std::pair<Claim, Premises>> path;
    if (!verdict_on(goal)) path.emplace_back(goal, premises_of(goal));
    while (!path.empty()) {
      auto& [claim, premises] = path.back();
      if (!premises || premises->empty()) {
        verdicts_[claim.value][claim.stride] = premises || is_same_for_all(claim);
        path.pop_back();
      } else if (const std::optional<bool> holds = verdict_on(premises->back()); !holds) {
        const Claim next = premises->back();
        path.emplace_back(next, premises_of(next));
      } else if (*holds) {
        premises->pop_back();
      } else {
        premises.reset();
      }
    }
    return *verdict_on(goal);
  }

 private:
  std::optional<bool> verdict_on(const Claim& claim) {
    if (claim.stride == Claim::kShared || claim.value.size() == 0) return !depends_on_samples(claim.value);
    if (const auto input = positions_.find(claim.value); input != positions_.end()) {
      return accepts_(input->second, claim.stride);
    }
    const auto& known = verdicts_[claim.value];
    return known.contains(claim.stride) ? std::optional(known.at(claim.stride)) : std::nullopt;
  }

  // Exporters fold a mask or an initial state into a constant with a row for each sample.
  bool is_same_for_all(const Claim& claim) {
    if (!claim.value.node()->is_static() || depends_on_samples(claim.value)) return false;
    const Array contents = constants_(claim.value);
    const size_t block = claim.stride * size_of(contents.dtype());
    for (size_t start = 0; start < contents.bytes(); start += block * batch_) {
      const std::byte* first = contents.data() + start;
      if (std::memcmp(first, first + block, block * (batch_ - 1)) != 0) return false;
    }
    return true;
  }

  Part part_of(const Claim& claim) const { return {batch_, claim.stride, 0, 1, true}; }

  Premises premises_of(const Claim& claim) {
    const Node& node = *claim.value.node();
    if (node.as<RandomUniform>() != nullptr) {
      const Value& keys = node.inputs()[0];
      const bool has_key_each = keys.size() == batch_ && claim.stride * batch_ == claim.value.size();
      return {{{keys, has_key_each ? 1 : Claim::kShared}}};
    }
    if (const auto* scan = node.as<Scan>()) return through_loop(claim, *scan);
    if (Premises found = through_own_indices(claim)) return found;
    const std::vector<Need> needs = needs_for(claim.value, part_of(claim));
    if (!needs.empty()) {
      std::vector<Claim> premises;
      premises.reserve(needs.size());
      for (size_t i = 0; i < needs.size(); ++i) {
        premises.push_back({node.inputs()[i], needs[i] ? needs[i]->inner : Claim::kShared});
      }
      return premises;
    }
    const Values parts = node.op().decompose(node.inputs());
    return parts.empty() ? Premises() : Premises({{parts[claim.value.index()], claim.stride}});
  }

  // Where the indexed axis holds the batch, as it does once a tensor is flattened, each sample must keep to its places.
  Premises through_own_indices(const Claim& claim) {
    const Value& y = claim.value;
    const std::optional<int64_t> axis =
        is_one_of<Gather, Scatter, ReplaceRows>(y.node()->op()) ? part_of(claim).axis_in(y.shape()) : std::nullopt;
    if (!axis) return std::nullopt;
    const Value& x = y.input(0);
    const Value& indices = y.input(1);
    if (const auto* gather = y.made_by<Gather>()) {
      if (*axis < gather->axis || *axis >= gather->axis + indices.rank()) return std::nullopt;
      const int64_t slice = stride_of(x, gather->axis);
      const IndexRanges ranges = index_ranges(indices, constants_);
      const auto strides = sample_strides(ranges, x.dim(gather->axis), batch_, claim.stride / slice, std::nullopt);
      if (!strides) return std::nullopt;
      return {{{x, strides->axis * slice}, {ranges.varying, strides->indices}}};
    }
    const auto* scatter = y.made_by<Scatter>();
    if (*axis != (scatter != nullptr ? scatter->axis : 0)) return std::nullopt;
    const int64_t slice = stride_of(y, *axis);
    const IndexRanges ranges = index_ranges(indices, constants_);
    const auto strides = sample_strides(ranges, y.dim(*axis), batch_, std::nullopt, claim.stride / slice);
    if (!strides) return std::nullopt;
    const Claim on_indices{ranges.varying, strides->indices};
    if (scatter != nullptr) return {{{x, strides->indices * slice}, on_indices}};
    return {{{x, claim.stride}, on_indices, {y.input(2), strides->indices * slice}}};
  }

  // A carry has samples if it starts with them, or if any step gives it some.
  std::vector<bool> body_inputs_with_samples(const Scan& scan, const Values& operands) {
    std::vector<bool> has_samples;
    for (const Value& operand : operands) has_samples.push_back(depends_on_samples(operand));
    for (std::vector<bool> before; before != has_samples;) {
      before = has_samples;
      Prover body(batch_, scan.body.inputs, before, {});
      for (size_t i = 0; i < scan.carries; ++i) {
        if (body.depends_on_samples(scan.body.outputs[i])) has_samples[i] = true;
      }
    }
    return has_samples;
  }

  // By induction: what a step needs of a carry must hold of the initial one, and of the step's own result.
  Premises through_loop(const Claim& claim, const Scan& scan) {
    const Values& operands = claim.value.node()->inputs();
    const auto result = static_cast<size_t>(claim.value.index());
    const Value& row = scan.body.outputs[result];
    if (row.size() % (claim.stride * batch_) != 0) return through_loop_over_samples(claim, scan);
    std::vector<Claim> premises;
    std::vector<Claim> in_body{{row, claim.stride}};
    std::set<std::pair<size_t, int64_t>> assumed;
    const auto assume = [&](size_t position, int64_t stride) {
      if (!assumed.emplace(position, stride).second) return true;
      premises.push_back({operands[position], stride});
      if (position < scan.carries) in_body.push_back({scan.body.outputs[position], stride});
      return true;
    };
    if (result < scan.carries) assume(result, claim.stride);
    Prover body(batch_, scan.body.inputs, body_inputs_with_samples(scan, operands), assume);
    while (!in_body.empty()) {
      const Claim next = in_body.back();
      in_body.pop_back();
      if (!body.proves(next)) return std::nullopt;
    }
    return premises;
  }

  // Steps that carry nothing are independent, so each may be a sample's.
  Premises through_loop_over_samples(const Claim& claim, const Scan& scan) const {
    if (scan.carries > 0 || part_of(claim).axis_in(claim.value.shape()) != 0) return std::nullopt;
    const int64_t steps = claim.stride / stride_of(claim.value, 0);
    std::vector<Claim> premises;
    for (const Value& operand : claim.value.node()->inputs()) {
      premises.push_back({operand, premises.size() < scan.sequences ? steps * stride_of(operand, 0) : Claim::kShared});
    }
    return premises;
  }

  int64_t batch_;
  std::vector<bool> has_samples_;
  Accepts accepts_;
  std::unordered_map<Value, size_t> positions_;
  std::unordered_map<NodePtr, bool> dependent_;
  std::unordered_map<Value, std::map<int64_t, bool>> verdicts_;
  ReferenceEvaluator constants_;
};

}  // namespace

std::optional<std::vector<int64_t>> batch_axes(const ir::Values& outputs, const ir::Values& inputs,
                                               const std::vector<int64_t>& input_axes) {
  if (inputs.size() != input_axes.size()) fail("{} inputs have {} sample axes", inputs.size(), input_axes.size());
  std::set<int64_t> sizes;
  std::vector<bool> has_samples;
  for (size_t i = 0; i < inputs.size(); ++i) {
    has_samples.push_back(input_axes[i] >= 0);
    if (has_samples[i]) sizes.insert(inputs[i].dim(input_axes[i]));
  }
  if (sizes.empty()) return Axes(outputs.size(), -1);
  const int64_t batch = *sizes.begin();
  if (sizes.size() > 1 || batch < 2) return std::nullopt;
  Prover prover(batch, inputs, has_samples, [&](size_t position, int64_t stride) {
    return has_samples[position] && stride == stride_of(inputs[position], input_axes[position]);
  });
  Axes axes;
  for (const Value& output : outputs) {
    const auto is_sample_axis = [&](int64_t axis) {
      return output.dim(axis) == batch && prover.proves({output, stride_of(output, axis)});
    };
    int64_t axis = prover.depends_on_samples(output) ? 0 : -1;
    while (axis >= 0 && axis < output.rank() && !is_sample_axis(axis)) ++axis;
    if (axis == output.rank()) return std::nullopt;
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace burnish::compile
