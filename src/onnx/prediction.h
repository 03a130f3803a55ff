#pragma once

#include "onnx/link.h"

namespace burnish::importer {

/// See ModelFile::prediction.
std::string find_prediction(const LinkedGraph& linked, const std::vector<Port>& outputs);

/// The graph with these tensors as its outputs, and only the nodes that they need.
GraphDef cut_at(const LinkedGraph& linked, const std::vector<std::string>& tensors);

}  // namespace burnish::importer
