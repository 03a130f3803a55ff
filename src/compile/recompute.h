#pragma once

#include "graph/node.h"

namespace burnish::compile {

/// Has a backward pass compute again what is cheap, such as an activation or a norm, where that holds less memory than
/// keeping it from the forward pass. `forward` are the results that were differentiated. A graph that keeps fewer than
/// `least_bytes` is left as it is.
ir::Values recompute_cheap_values(const ir::Values& outputs, const ir::Values& forward, int64_t least_bytes);

}  // namespace burnish::compile
