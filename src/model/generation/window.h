#pragma once

#include "graph/node.h"

namespace burnish::model {

/// A causal graph, cut down to a few consecutive positions. What it needs of earlier ones lies in caches.
struct Window {
  /// Parameters: [rows, count] token ids, the first one's position as an int64 scalar, and the caches.
  ir::Value ids, start;
  ir::Values caches;

  /// The caches with these positions' rows in them.
  ir::Values written;

  ir::Value output;
};

/// Follows the positions from `ids`, a parameter of [rows, length], to `output`, which is [rows, length, ...]. Only a
/// product's second operand may need other positions than its own, as attention's keys and values do, and the graph
/// must mask the later ones. Absent if positions mix in any other way.
std::optional<Window> window_of(const ir::Value& output, const ir::Value& ids, int64_t count);

}  // namespace burnish::model
