#include "compile/pack_tokens.h"

#include <algorithm>
#include <unordered_set>

#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/op_kinds.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::compile {
namespace {

using namespace ir;

// A value has a row for each token if its first axes together are as long as the tokens are many. Packed, they are one.
class TokenPacker {
 public:
  TokenPacker(const Value& ids, const TokenPacking& packing) : packing_(packing), tokens_(ids.size()), follows_{ids} {}

  Values operator()(const NodePtr& original, const Values& inputs) {
    Values results = reapply(original, inputs);
    const Node& node = *results[0].node();
    const std::vector<bool> by_rows = operands_by_rows(node);
    bool follows = false, is_hidden = node.as<MatMul>() != nullptr;
    for (size_t i = 0; i < by_rows.size(); ++i) {
      follows = follows || (by_rows[i] && follows_.contains(inputs[i]));
      is_hidden = is_hidden || (by_rows[i] && hidden_.contains(inputs[i]));
    }
    if (!follows) return results;
    for (Value& result : results) {
      // What no dense layer has made, such as a mask, is cheap, and stays as it is for those that mix tokens.
      if (is_hidden) {
        const Value rows = packed(result, 0);
        result = reshape(gather(rows, packing_.places, 0), result.shape());
        packed_[result] = rows;
        hidden_.insert(result);
      }
      follows_.insert(result);
    }
    return results;
  }

 private:
  // Zero if the value has no row for each token.
  int64_t row_axes(const Shape& shape) const {
    for (int64_t axes = 1; axes <= std::ssize(shape); ++axes) {
      if (element_count(shape, 0, axes) == tokens_) return axes;
    }
    return 0;
  }

  Shape with_rows(const Shape& shape, int64_t axes, int64_t rows) const {
    Shape result{rows};
    result.insert(result.end(), shape.begin() + axes, shape.end());
    return result;
  }

  // Marks the operands of which each row of the results needs just its own. Empty if the op mixes rows.
  std::vector<bool> operands_by_rows(const Node& node) const {
    const Values& inputs = node.inputs();
    const Shape& shape = node.types()[0].shape;
    const int64_t axes = row_axes(shape);
    if (axes == 0 || inputs.empty() || node.types()[0].size() == 0) return {};
    const auto keeps_rows = [&](const Value& x) {
      return x.rank() >= axes && std::equal(shape.begin(), shape.begin() + axes, x.shape().begin());
    };
    const auto all_if = [&](bool holds) { return std::vector<bool>(holds ? inputs.size() : 0, true); };
    const auto only = [&](size_t position, bool holds) {
      std::vector<bool> marks(holds ? inputs.size() : 0);
      if (holds) marks[position] = true;
      return marks;
    };
    if (is_one_of<Elementwise, Convert, WrapIndex>(node.op())) return all_if(true);
    if (node.as<Reshape>() != nullptr) return all_if(row_axes(inputs[0].shape()) > 0);
    if (is_one_of<Broadcast, Reduce, Concat>(node.op())) return all_if(std::ranges::all_of(inputs, keeps_rows));
    if (is_one_of<Softmax, LayerNorm>(node.op())) return only(0, axes < std::ssize(shape));
    if (node.as<MatMul>() != nullptr) return only(0, shape.size() == 2 && axes == 1);
    if (const auto* op = node.as<Gather>()) return only(1, op->axis == 0 && inputs[1].rank() >= axes);
    const auto* op = node.as<Slice>();
    return all_if(
        op != nullptr && keeps_rows(inputs[0]) &&
        std::all_of(op->region.steps.begin(), op->region.steps.begin() + axes, [](int64_t step) { return step == 1; }));
  }

  // Choosing rows commutes with any op that treats them alone, whatever they stand for.
  Value packed(const Value& x, int depth) {
    constexpr int kDeepest = 64;
    if (const auto found = packed_.find(x); found != packed_.end()) return found->second;
    const int64_t axes = row_axes(x.shape());
    const Shape shape = with_rows(x.shape(), axes, packing_.kept.size());
    if (x.made_by<Broadcast>() != nullptr && element_count(x.input(0).shape(), 0, axes) == 1)
      return packed_[x] = broadcast_to(reshape(x.input(0), with_rows(x.input(0).shape(), axes, 1)), shape);
    const Node& node = *x.node();
    const std::vector<bool> by_rows = depth < kDeepest ? operands_by_rows(node) : std::vector<bool>();
    if (by_rows.empty()) return packed_[x] = gather(reshape(x, with_rows(x.shape(), axes, tokens_)), packing_.kept, 0);
    Values inputs = node.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (by_rows[i]) inputs[i] = packed(inputs[i], depth + 1);
    }
    const OriginScope scope(node);
    const Values results = on_packed_rows(node, inputs, axes, shape);
    for (int i = 0; i < std::ssize(results); ++i) packed_[{x.node(), i}] = results[i];
    return results[x.index()];
  }

  static Values on_packed_rows(const Node& node, const Values& inputs, int64_t axes, const Shape& shape) {
    const int64_t merged = axes - 1;
    if (node.as<Reshape>() != nullptr) return {reshape(inputs[0], shape)};
    if (node.as<Broadcast>() != nullptr) return {broadcast_to(inputs[0], shape)};
    if (const auto* op = node.as<Concat>()) return {inputs.size() == 1 ? inputs[0] : concat(inputs, op->axis - merged)};
    if (const auto* op = node.as<Reduce>()) {
      Axes folded;
      for (const int64_t axis : op->axes) {
        if (axis >= axes) folded.push_back(axis - merged);
      }
      return {reduce(op->fn, inputs[0], folded, true)};
    }
    if (const auto* op = node.as<Slice>()) {
      Region region = Region::whole(shape);
      std::copy(op->region.starts.begin() + axes, op->region.starts.end(), region.starts.begin() + 1);
      std::copy(op->region.steps.begin() + axes, op->region.steps.end(), region.steps.begin() + 1);
      return {slice(inputs[0], region)};
    }
    return ir::apply(node.shared_op(), inputs);
  }

  TokenPacking packing_;
  int64_t tokens_;
  std::unordered_set<Value> follows_;  // whose rows are known to be the tokens'
  std::unordered_set<Value> hidden_;   // of those, the ones that are computed packed
  std::unordered_map<Value, Value> packed_;
};

}  // namespace

ir::Values pack_tokens(const ir::Values& outputs, const ir::Value& ids, const TokenPacking& packing) {
  return ir::rewrite(outputs, TokenPacker(ids, packing));
}

}  // namespace burnish::compile
