#include <algorithm>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"

namespace burnish::compile {
namespace {

// Runs of axes are those with nothing but axes of length one between them.
ir::Value reduce_by_runs(const ir::Reduce& op, ir::Value x) {
  Axes run;
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::binary_search(op.axes, axis)) {
      run.push_back(axis);
    } else if (x.dim(axis) != 1) {
      x = reduce(op.fn, x, run, true);
      run.clear();
    }
  }
  return reduce(op.fn, x, run, true);
}

}  // namespace

ir::Values legalize(const ir::Values& outputs, const backend::Backend& backend) {
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Values& inputs) -> ir::Values {
    if (const auto* op = node->as<ir::Elementwise>(); op != nullptr && op->fn == ir::Fn::StopGradient) return inputs;
    if (backend.is_tuned(*node)) {
      const auto* reduction = node->as<ir::Reduce>();
      return reduction != nullptr ? ir::Values{reduce_by_runs(*reduction, inputs[0])} : ir::Values{};
    }
    const ir::Values operands = ir::parameters(ir::types_of(inputs));
    const ir::Values parts = node->op().decompose(operands);
    return parts.empty() ? parts : ir::substitute(legalize(parts, backend), operands, inputs);
  });
}

}  // namespace burnish::compile
