#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"

namespace burnish::compile {
namespace {

using namespace ir;

bool is_pointwise_to_weights(const Node& node) {
  const auto* op = node.as<Convolution>();
  if (op == nullptr || op->direction != Convolution::Direction::ToWeights) return false;
  const ConvGeometry& geometry = op->geometry;
  const Window& window = geometry.window;
  const Axes none(window.rank(), 0);
  return geometry.groups == 1 && window.taps() == 1 && element_count(window.strides) == 1 &&
         window.pad_before == none && window.pad_after == none;
}

}  // namespace

ir::Values split_long_sums(const ir::Values& outputs, int threads) {
  // Adding up the parts' results must cost little beside reading the operands.
  constexpr int64_t kStepsPerSide = 4, kFewestSteps = 512;
  if (threads == 1) return outputs;
  return rewrite(outputs, [&](const NodePtr& node, const Values& inputs) -> Values {
    const Type& type = node->types()[0];
    const bool is_matrix = node->as<MatMul>() != nullptr && type.rank() == 2;
    if ((!is_matrix && !is_pointwise_to_weights(*node)) || type.dtype != DType::Float32 || type.size() == 0) return {};
    const int64_t n = type.shape.back();
    const int64_t m = type.size() / n;
    const int64_t steps = inputs[1].size() / n;
    if (steps % threads != 0 || steps / threads < std::max(kFewestSteps, kStepsPerSide * std::min(m, n))) return {};
    // Fixed weights are packed whole.
    if (inputs[1].node()->is_static() || (is_matrix && inputs[0].made_by<Transpose>() == nullptr)) return {};
    const Value a = reshape(is_matrix ? matrix_transpose(inputs[0]) : inputs[0], {threads, -1, m});
    return {reshape(sum(matmul(matrix_transpose(a), reshape(inputs[1], {threads, -1, n})), {0}), type.shape)};
  });
}

}  // namespace burnish::compile
