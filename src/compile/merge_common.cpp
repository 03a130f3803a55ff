#include <map>
#include <memory_resource>

#include "compile/passes.h"
#include "graph/graph.h"
#include "graph/leaves.h"

namespace burnish::compile {

ir::Values merge_common(const ir::Values& outputs) {
  using Operands = std::pmr::vector<std::pair<const ir::Node*, int>>;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::map<std::tuple<Operands, std::string_view, std::string>, ir::Values> seen(&memory);
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Values& inputs) -> ir::Values {
    if (node->as<ir::Parameter>() != nullptr) return {};
    Operands operands(&memory);
    for (const ir::Value& input : inputs) operands.emplace_back(input.node().get(), input.index());
    ir::Values& first = seen[{std::move(operands), node->op().name(), node->op().attributes()}];
    if (first.empty()) first = ir::reapply(node, inputs);
    return first;
  });
}

}  // namespace burnish::compile
