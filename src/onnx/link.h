#pragma once

#include "onnx/description.h"

namespace burnish::importer {

/// A model's graph, ready to trace.
struct LinkedGraph {
  GraphDef graph;
  int slots = 0;
  std::vector<OperatorCount> operators;  // the most frequent first
};

/// Inlines local functions, gives every value a slot, puts each node after its operands and drops those that no output
/// needs. Rejects a name that is undefined or defined twice, a cycle, and a recursive function.
LinkedGraph link(const ModelDef& model);

}  // namespace burnish::importer
