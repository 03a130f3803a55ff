#include "compile/footprint.h"

#include <algorithm>

#include "autodiff/scan.h"
#include "graph/convolution.h"
#include "graph/leaves.h"
#include "graph/views.h"

namespace burnish::compile {

int64_t Footprint::slice_bytes() const {
  constexpr int64_t kSmallest = 1 << 20;
  return std::max(kSmallest, weight_bytes * 3 / 2);
}

Footprint footprint_of(const ir::Values& outputs) {
  Footprint footprint;
  for (const ir::NodePtr& node : ir::topological_order(outputs)) {
    if (node->as<ir::Parameter>() != nullptr)
      footprint.parameter_bytes += static_cast<int64_t>(node->types()[0].bytes());
    if (const auto* scan = node->as<ir::Scan>()) {
      const Footprint body = footprint_of(scan->body.outputs);
      footprint.activation_bytes += body.activation_bytes * scan->length;
      footprint.weight_bytes += body.weight_bytes * scan->length;
    }
    if (node->as<ir::BilinearOp>() == nullptr) continue;
    footprint.activation_bytes += static_cast<int64_t>(node->types()[0].bytes());
    const ir::Value* weight = &node->inputs()[1];
    while (weight->made_by<ir::View>() != nullptr) weight = &weight->input(0);
    if (!weight->node()->inputs().empty() && !weight->node()->is_static()) continue;
    // Each slice transforms a 3x3 convolution's filters, which costs more than reading them.
    const auto* convolution = node->as<ir::Convolution>();
    const bool is_transformed = convolution != nullptr && convolution->geometry.window.size == Shape{3, 3};
    footprint.weight_bytes += static_cast<int64_t>(weight->type().bytes()) * (is_transformed ? 2 : 1);
  }
  return footprint;
}

}  // namespace burnish::compile
