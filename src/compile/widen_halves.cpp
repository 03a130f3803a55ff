#include <algorithm>
#include <unordered_map>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "graph/op_kinds.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"
#include "ops/vectors.h"

namespace burnish::compile {
namespace {

using ir::is_one_of;

bool computes(const ir::Node& node) {
  using namespace ir;
  return is_one_of<Elementwise, MatMul, Convolution, Reduce, Scatter, MaxPool, SumPool, Softmax, SoftmaxBackward,
                   LayerNorm, LayerNormBackward, ReplaceRows>(node.op());
}

class Widener {
 public:
  ir::Values operator()(const ir::NodePtr& node, const ir::Values& inputs) {
    if (std::ranges::none_of(inputs, is_half, &ir::Value::dtype)) return {};
    const bool follows_wide = std::ranges::any_of(inputs, [&](const ir::Value& x) { return unrounded_.contains(x); });
    const bool moves = is_one_of<ir::View, ir::Concat, ir::Embed, ir::Gather, ir::Convert>(node->op());
    if (!computes(*node) && !(moves && follows_wide)) return {};
    ir::Values operands = inputs;
    for (ir::Value& operand : operands) operand = widened(operand);
    if (const auto* op = node->as<ir::Convert>()) return {convert(operands[0], op->dtype)};
    ir::Values results = ir::apply(node->shared_op(), operands);
    for (size_t i = 0; i < results.size(); ++i) {
      const ir::Value rounded = convert(results[i], node->types()[i].dtype);
      if (rounded != results[i]) unrounded_[rounded] = results[i];
      results[i] = rounded;
    }
    return results;
  }

 private:
  // It converts before a broadcast or a transpose, so that kernels still read through those.
  ir::Value widened(const ir::Value& x) const {
    if (!is_half(x.dtype())) return x;
    if (const auto found = unrounded_.find(x); found != unrounded_.end()) return found->second;
    if (const auto number = ir::uniform_value(x)) return ir::full({DType::Float32, x.shape()}, *number);
    if (!is_one_of<ir::Broadcast, ir::Transpose, ir::Reshape>(x.node()->op())) return convert(x, DType::Float32);
    return ir::apply(x.node()->shared_op(), {widened(x.input(0))})[0];
  }

  std::unordered_map<ir::Value, ir::Value> unrounded_;
};

}  // namespace

ir::Values widen_halves(const ir::Values& outputs) { return ir::rewrite(outputs, Widener()); }

}  // namespace burnish::compile
