#pragma once

#include "onnx/link.h"

namespace burnish::importer {

/// Fills in whether each weight trains, and why, from the operator inputs that it reaches.
void assign_roles(const LinkedGraph& linked, const Arrays& values, std::vector<WeightInfo>& weights);

}  // namespace burnish::importer
