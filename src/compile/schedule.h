#pragma once

#include "graph/node.h"

namespace burnish::compile {

/// An order to run the nodes in that keeps few tensors alive. The checks come first, in their own order.
std::vector<ir::NodePtr> schedule(const ir::Values& checks, const ir::Values& outputs);

}  // namespace burnish::compile
