#include "backend/cuda/passes.h"

#include <algorithm>

#include "graph/builder.h"
#include "graph/op_kinds.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::cuda {

ir::Values widen_decomposed_halves(const ir::Values& outputs) {
  using namespace ir;
  return rewrite(outputs, [](const NodePtr& node, Values values) -> Values {
    if (!is_one_of<MatMul, Convolution, Reduce, Scatter, MaxPool, SumPool, Softmax, SoftmaxBackward, LayerNorm,
                   LayerNormBackward>(node->op()) ||
        !is_half(values[0].dtype())) {
      return {};
    }
    for (Value& value : values) value = is_half(value.dtype()) ? convert(value, DType::Float32) : value;
    values = ir::apply(node->shared_op(), values);
    for (size_t i = 0; i < values.size(); ++i) values[i] = convert(values[i], node->types()[i].dtype);
    return values;
  });
}

Placement placement_of(const ir::Value& value) {
  if (const auto* view = value.made_by<ir::View>()) {
    const Placement inner = placement_of(value.input(0));
    if (const auto layout = view->layout(inner.layout)) return {inner.base, *layout};
  }
  return {value, Layout::dense(value.shape())};
}

}  // namespace burnish::cuda
