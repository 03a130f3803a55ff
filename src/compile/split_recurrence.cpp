#include "compile/split_recurrence.h"

#include <algorithm>
#include <unordered_set>

#include "compile/part.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"

namespace burnish::compile {
namespace {

class BatchSplitter {
 public:
  explicit BatchSplitter(int64_t parts) : parts_(parts) {}

  bool divides(const ir::Value& x) const { return x.rank() > 0 && x.size() > 0 && x.dim(0) % parts_ == 0; }

  ir::Value split_parameter(const ir::Value& x) {
    varying_.insert(x.node().get());
    return slices_[x] = ir::parameter({x.dtype(), part_of(x).narrowed(x.shape())});
  }

  // Operands come first. A node that has no slice is left out, and so is all that needs one of it.
  void visit(const ir::NodePtr& node) {
    const ir::Values& inputs = node->inputs();
    const auto varies = [&](const ir::Value& x) { return varying_.contains(x.node().get()); };
    if (std::ranges::any_of(inputs, varies)) varying_.insert(node.get());
    const ir::Value result(node, 0);
    if (inputs.empty() || node->types().size() > 1 || !divides(result)) return;
    const std::vector<Need> needs = needs_for(result, part_of(result));
    if (needs.empty()) return;
    ir::Values operands;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_there =
          needs[i] ? slices_.contains(inputs[i]) && needs[i] == part_of(inputs[i]) : !varies(inputs[i]);
      if (!is_there) return;
      operands.push_back(needs[i] ? slices_.at(inputs[i]) : inputs[i]);
    }
    const ir::OriginScope scope(*node);
    if (const ir::Value slice = rebuilt(*node, operands, part_of(result).narrowed(result.shape())))
      slices_[result] = slice;
  }

  ir::Value slice_of(const ir::Value& x) const { return slices_.contains(x) ? slices_.at(x) : ir::Value(); }

 private:
  Part part_of(const ir::Value& x) const { return {parts_, x.size() / parts_, 0, 1}; }

  static ir::Value rebuilt(const ir::Node& node, const ir::Values& operands, const Shape& shape) {
    using namespace ir;
    if (node.as<Reshape>() != nullptr) return reshape(operands[0], shape);
    if (node.as<Broadcast>() != nullptr) return broadcast_to(operands[0], shape);
    if (const auto* op = node.as<Slice>(); op != nullptr && op->region.lengths[0] == node.inputs()[0].dim(0)) {
      Region region = op->region;
      region.lengths[0] = shape[0];
      return slice(operands[0], region);
    }
    const auto* concat = node.as<Concat>();
    const bool holds_no_shape =
        is_one_of<Elementwise, Convert, MatMul>(node.op()) || (concat != nullptr && concat->axis > 0);
    return holds_no_shape ? ir::apply(node.shared_op(), operands)[0] : Value();
  }

  int64_t parts_;
  std::unordered_set<const ir::Node*> varying_;
  std::unordered_map<ir::Value, ir::Value> slices_;
};

}  // namespace

std::optional<ir::Graph> body_for_part_of_batch(const ir::Scan& scan, const ir::Graph& body, int64_t parts) {
  BatchSplitter splitter(parts);
  ir::Graph part{body.inputs, {}};
  for (size_t i = 0; i < scan.carries + scan.sequences; ++i) {
    if (!splitter.divides(body.inputs[i])) return std::nullopt;
    part.inputs[i] = splitter.split_parameter(body.inputs[i]);
  }
  for (const ir::NodePtr& node : ir::topological_order(body.outputs)) splitter.visit(node);
  for (const ir::Value& output : body.outputs) {
    part.outputs.push_back(splitter.slice_of(output));
    if (!part.outputs.back()) return std::nullopt;
  }
  return part;
}

}  // namespace burnish::compile
