#pragma once

#include <unordered_set>

#include "graph/node.h"

namespace burnish::compile {

/// The first part of a forward pass, cut into stretches that a backward pass computes again, one at a time.
struct Stretches {
  std::unordered_set<ir::NodePtr> nodes;

  /// What one stretch passes on to another, or to the rest of the forward pass. None is a view.
  ir::Values checkpoints;
};

/// The fewest nodes with which a backward pass holds at most `most_bytes`, or else those with which it holds least.
/// It reads the values `read` of the forward pass, and for the nodes that are not computed again it keeps `kept`.
Stretches choose_stretches(const ir::Values& forward, const std::unordered_set<ir::Value>& read,
                           const std::unordered_set<ir::Value>& kept, int64_t most_bytes);

}  // namespace burnish::compile
