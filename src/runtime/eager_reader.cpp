#include "runtime/eager_reader.h"

#include <algorithm>

#include "graph/graph.h"
#include "graph/leaves.h"
#include "graph/linear.h"
#include "graph/reference.h"
#include "graph/views.h"
#include "runtime/devices.h"

namespace burnish::runtime {

EagerReader::EagerReader(const ir::Values& parameters, const Arrays& inputs, Target target)
    : target_(std::move(target)) {
  for (size_t i = 0; i < inputs.size(); ++i) known_[parameters[i].node()] = {inputs[i]};
}

Arrays EagerReader::read_all(const ir::Values& values) {
  ir::Values frontier;
  const auto is_known = [&](const ir::NodePtr& node) {
    if (!known_.contains(node)) return false;
    if (!node->is_static()) std::ranges::copy(ir::outputs_of(node), std::back_inserter(frontier));
    return true;
  };
  const std::vector<ir::NodePtr> pending = ir::topological_order(values, is_known);
  if (is_worth_compiling(pending)) return compile_and_run(values, frontier);
  const auto contents = [&](const ir::Values& list) {
    Arrays arrays;
    arrays.reserve(list.size());
    for (const ir::Value& value : list) arrays.push_back(known_.at(value.node())[value.index()]);
    return arrays;
  };
  for (const ir::NodePtr& node : pending) {
    try {
      known_.emplace(node, ir::evaluate(node->op(), contents(node->inputs())));
    } catch (...) {
      ir::rethrow_at(node->origin());
    }
  }
  return contents(values);
}

bool EagerReader::is_worth_compiling(const std::vector<ir::NodePtr>& nodes) const {
  // Compiling a node takes about as long as evaluating this many elements.
  constexpr int64_t kElementsPerNode = 4096;
  const backend::Backend& backend = backend_for(target_.device, target_.precision);
  int64_t elements = 0;
  for (const ir::NodePtr& node : nodes) {
    if (node->inputs().empty() || node->as<ir::Reshape>() != nullptr) continue;
    int64_t size = node->types()[0].size();
    if (node->as<ir::BilinearOp>() != nullptr) size = size * std::max<int64_t>(node->inputs()[0].dim(-1) / 8, 1);
    if (size > kElementsPerNode && (node->as<ir::View>() != nullptr || backend.is_tuned(*node))) elements += size;
  }
  return elements > kElementsPerNode * std::ssize(nodes);
}

Arrays EagerReader::compile_and_run(const ir::Values& values, const ir::Values& frontier) const {
  Arrays arrays;
  arrays.reserve(frontier.size());
  for (const ir::Value& value : frontier) arrays.push_back(known_.at(value.node())[value.index()]);
  return Function([&](const ir::Values& x, ir::Reader&) { return ir::substitute(values, frontier, x); },
                  target_)(arrays);
}

}  // namespace burnish::runtime
