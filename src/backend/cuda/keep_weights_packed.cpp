#include <algorithm>

#include "backend/cuda/expressions.h"
#include "backend/cuda/passes.h"
#include "graph/builder.h"
#include "graph/op_kinds.h"
#include "ops/vocabulary_loss.h"

namespace burnish::cuda {
namespace {

using namespace ir;

// Smaller weights are not worth a launch.
constexpr int64_t kFewestWeights = 4096;

// Bounds a kernel's parameters.
constexpr size_t kMostUnpackingNodes = 48;

bool is_unpacking(const Node& node) {
  const auto is_rare = [](const Value& x) { return !is_supported(x.dtype()); };
  if (!node.is_static() || node.types().size() != 1) return false;
  if (is_one_of<View, Gather>(node.op())) return is_readable(node.types()[0].dtype);
  if (!is_supported(node.types()[0].dtype)) return false;
  if (node.as<Convert>() != nullptr) return is_readable(node.inputs()[0].dtype());
  return node.as<Elementwise>() != nullptr && std::ranges::none_of(node.inputs(), is_rare);
}

// The same value, computed after `anchor` from what lies behind `weights`: if that is mostly bytes, and under half the
// size. `result` is the weights, or a gather from them.
Value unpacked(const Value& result, const Value& weights, const Value& anchor) {
  if (!weights.node()->is_static() || weights.dtype() != DType::Float32 || weights.size() < kFewestWeights) return {};
  const auto nodes =
      topological_order({result}, [&](const NodePtr& x) { return x != result.node() && !is_unpacking(*x); });
  if (!is_unpacking(*weights.node()) || nodes.size() > kMostUnpackingNodes) return {};
  Values leaves;
  for (const NodePtr& node : nodes) {
    std::ranges::copy_if(node->inputs(), std::back_inserter(leaves), [&](const Value& x) {
      return !is_unpacking(*x.node()) && std::ranges::count(leaves, x) == 0;
    });
  }
  Values operands;
  Values parameters;
  Values in_body;
  size_t bytes = 0;
  int64_t packed_bytes = 0;
  for (const Value& leaf : leaves) {
    const bool has_nibbles = bits_of(leaf.dtype()) == 4;
    const Value& operand = operands.emplace_back(has_nibbles ? make<Nibbles>({leaf}, leaf.type(), true) : leaf);
    parameters.push_back(parameter(operand.type()));
    in_body.push_back(has_nibbles ? make<Nibbles>({parameters.back()}, leaf.type(), false) : parameters.back());
    if (!leaf.node()->is_static()) continue;
    bytes += operand.type().bytes();
    if (is_integer(operand.dtype()) && size_of(operand.dtype()) == 1) packed_bytes += operand.size();
  }
  if (2 * bytes > weights.type().bytes() || 8 * packed_bytes < weights.size()) return {};
  operands.push_back(anchor);
  return make<Unpack>(operands, Graph{parameters, substitute({result}, leaves, in_body)});
}

// Transposes stay outside, so that the kernel reads in the stored order and a library reads through them.
Value unpacked_operand(const Value& x, const Value& anchor) {
  if (!x.node()->is_static()) return {};
  if (!is_one_of<Transpose, Broadcast, Reshape>(x.node()->op())) return unpacked(x, x, anchor);
  const Value inner = unpacked_operand(x.input(0), anchor);
  return inner ? reapply(x.node(), {inner})[0] : inner;
}

}  // namespace

Values keep_weights_packed(const Values& outputs) {
  return rewrite(outputs, [](const NodePtr& node, Values inputs) -> Values {
    if (node->is_static()) return {};
    if (node->as<Gather>() != nullptr) {
      const Value rows = unpacked(reapply(node, inputs)[0], inputs[0], inputs[1]);
      return rows ? Values{rows} : Values{};
    }
    for (size_t side = 0; side < 2 && is_one_of<MatMul, Convolution, VocabularyLoss>(node->op()); ++side) {
      if (const Value weights = unpacked_operand(inputs[side], inputs[1 - side])) inputs[side] = weights;
    }
    return reapply(node, inputs);
  });
}

}  // namespace burnish::cuda
