#pragma once

#include "graph/node.h"

namespace burnish::compile {

/// Has a backward pass compute again what is cheap, such as an activation or a norm, where that holds less memory than
/// keeping it from the forward pass. `forward` are the results that were differentiated. A graph that keeps fewer than
/// `least_bytes` is left as it is. One that still keeps more than `most_bytes` has whole stretches computed again.
ir::Values recompute(const ir::Values& outputs, const ir::Values& forward, int64_t least_bytes,
                     int64_t most_bytes = INT64_MAX);

}  // namespace burnish::compile
