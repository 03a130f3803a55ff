#pragma once

#include <unordered_map>

#include "onnx/description.h"

namespace onnx {
class GraphProto;
}

namespace burnish::importer {

/// What PyTorch's exporters recorded of a main graph's stored tensors, by name. Those that it leaves out are unknown.
std::unordered_map<std::string, Provenance> provenance_in(const onnx::GraphProto& graph);

}  // namespace burnish::importer
