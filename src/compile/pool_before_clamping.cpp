#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"

namespace burnish::compile {

// Clamping keeps order, so the largest element stays the largest. Only the tap can change, among elements that clamp
// to one bound and so get no gradient; a graph that already reads the taps is left alone.
ir::Values pool_before_clamping(const ir::Values& outputs) {
  ir::LazyUsers users(outputs);
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Values& inputs) -> ir::Values {
    const auto* pool = node->as<ir::MaxPool>();
    if (pool == nullptr || !is(inputs[0], ir::Fn::Clamp) || !is_float(inputs[0].dtype())) return {};
    if (users.of(node->inputs()[0]).size() != 1 || !users.of({node, 1}).empty()) return {};
    const auto low = uniform_value(inputs[0].input(1));
    const auto high = uniform_value(inputs[0].input(2));
    if (!low || !high) return {};
    const ir::Pooled pooled = max_pool(inputs[0].input(0), pool->window);
    return {clamp(pooled.values, *low, *high), pooled.taps};
  });
}

}  // namespace burnish::compile
