#pragma once

#include "onnx/description.h"

namespace burnish::importer {

/// The slots that a node reads, those that its subgraphs read included.
std::vector<int> slots_read_by(const NodeDef& node);

/// In a graph whose names have slots, and in its subgraphs: puts each node after its operands, and drops the nodes and
/// outputs that nothing reads. Rejects a cycle.
void order_and_prune(GraphDef& graph, int slots);

}  // namespace burnish::importer
