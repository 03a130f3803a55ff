#include "api/computation.h"

#include "api/resident.h"
#include "api/transform_scope.h"
#include "core/device.h"
#include "core/errors.h"
#include "graph/graph.h"
#include "runtime/function.h"

namespace burnish::api {
namespace {

// The data go in as arguments. As constants they would all be folded, by the slow reference evaluator.
Arrays run_once(const ir::Values& outputs) {
  ir::Values leaves;
  Arrays arguments;
  for (const ir::NodePtr& node : ir::topological_order(outputs)) {
    if (const Array leaf = array_in_leaf({node, 0}); leaf && (leaf.rank() > 0 || leaf.device() != nullptr)) {
      leaves.emplace_back(node, 0);
      arguments.push_back(leaf);
    }
  }
  const Device* device = device_behind(leaves);
  const runtime::Function function(
      [&](const ir::Values& parameters, ir::Reader&) { return ir::substitute(outputs, leaves, parameters); },
      {device != nullptr ? std::string(device->name()) : "cpu"});
  Arrays results;
  function.run(arguments, results, runtime::Results::OnDevice);
  if (device != nullptr) device->synchronize();  // so that a bad index is rejected here
  return results;
}

}  // namespace

Arrays contents_of(const ir::Values& values) {
  Arrays contents(values.size());
  ir::Values pending;
  for (size_t i = 0; i < values.size(); ++i) {
    if (const Array leaf = array_in_leaf(values[i])) {
      contents[i] = leaf;
    } else if (values[i].node()->is_static()) {
      pending.push_back(values[i]);
    } else if (ir::Reader* reader = TransformScope::reader()) {
      contents[i] = reader->read(values[i]);
    } else {
      reject("a tensor from inside a compiled function was read outside it; return it from the function instead");
    }
  }
  if (pending.empty()) return contents;
  const Arrays computed = run_once(pending);
  auto next = computed.begin();
  for (Array& array : contents) {
    if (!array) array = *next++;
  }
  return contents;
}

}  // namespace burnish::api
