#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/block_quantization.h"

namespace burnish::compile {

ir::Values keep_levels_packed(const ir::Values& outputs, const backend::Backend& backend) {
  // Beyond this the time goes to multiplying, which is faster from a matrix that is dequantised once.
  constexpr int64_t kMostRows = 256;
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Values& inputs) -> ir::Values {
    if (node->as<ir::MatMul>() == nullptr || inputs[0].rank() != 2 || inputs[0].dim(0) > kMostRows ||
        inputs[0].node()->is_static() || !inputs[1].node()->is_static())
      return {};
    const ir::Value weights = ir::matrix_transpose(inputs[1]);
    const auto* blocks = weights.made_by<ir::DequantizeBlocks>();
    if (blocks == nullptr) return {};
    const ir::Value product =
        ir::make<ir::TimesBlocks>({inputs[0], weights.input(0), weights.input(1), weights.input(2)}, blocks->format);
    return backend.is_tuned(*product.node()) ? ir::Values{product} : ir::Values{};
  });
}

}  // namespace burnish::compile
