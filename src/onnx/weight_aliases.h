#pragma once

#include "onnx/link.h"

namespace burnish::importer {

/// Gives a weight that its exporter left anonymous an alias from the layer that reads it, such as "fc.weight".
void assign_aliases(const LinkedGraph& linked, std::vector<WeightInfo>& weights);

}  // namespace burnish::importer
