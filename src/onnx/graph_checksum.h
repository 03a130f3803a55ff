#pragma once

#include "onnx/description.h"

namespace burnish::importer {

/// FNV-1a of the nodes' operators, inputs, outputs, and attributes that are numbers, strings or graphs.
uint64_t checksum_of(const GraphDef& graph);

}  // namespace burnish::importer
