#include <utility>

#include "autodiff/scan.h"
#include "compile/passes.h"

namespace burnish::compile {

ir::Values prune_scans(const ir::Values& outputs) {
  ir::LazyUsers users(outputs);
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Values& inputs) -> ir::Values {
    const auto* scan = node->as<ir::Scan>();
    if (scan == nullptr) return {};
    ir::Graph body{scan->body.inputs, {}};
    std::vector<int> kept;
    for (int index = 0; index < std::ssize(node->types()); ++index) {
      if (std::cmp_greater_equal(index, scan->carries) && users.of({node, index}).empty()) continue;
      kept.push_back(index);
      body.outputs.push_back(scan->body.outputs[index]);
    }
    if (kept.size() == node->types().size()) return {};
    const ir::Values fewer = ir::apply(
        std::make_shared<const ir::Scan>(body, scan->carries, scan->sequences, scan->length, scan->reversed), inputs);
    ir::Values results(node->types().size());
    for (size_t i = 0; i < kept.size(); ++i) results[kept[i]] = fewer[i];
    return results;
  });
}

}  // namespace burnish::compile
