#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace burnish::ir {

/// Evaluates values with each primitive's plain loops, and remembers every result.
/// It is the oracle for kernels and passes, and does a model's shape arithmetic while tracing.
class ReferenceEvaluator {
 public:
  void bind(const Value& parameter, Array array);
  Array operator()(const Value& value);

 private:
  std::unordered_map<NodePtr, Arrays> results_;
};

/// One op's results. A composite is evaluated through its decomposition.
Arrays evaluate(const Op& op, const Arrays& inputs);

Arrays evaluate(const Graph& graph, const Arrays& inputs);

}  // namespace burnish::ir
