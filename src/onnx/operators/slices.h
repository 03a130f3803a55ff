#pragma once

#include "graph/node.h"

namespace burnish::importer {

/// Consecutive parts of an axis. Rejects lengths that do not add up to its own.
ir::Values split(const ir::Value& x, int64_t axis, const Axes& lengths);

}  // namespace burnish::importer
