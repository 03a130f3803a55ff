#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// Forward mode: the tangents of `outputs`, given those of `inputs`. Absent values stand for zero, both ways.
/// The inputs may be any values, not only parameters; nothing flows into them from further back.
Values jvp(const Values& outputs, const Values& inputs, const Values& tangents);

/// One node's rule: a primitive's own, or forward mode through a composite's decomposition.
Values node_jvp(const NodePtr& node, const Values& tangents);

}  // namespace burnish::ir
