#pragma once

#include "graph/node.h"

namespace burnish::compile {

/// The sizes that decide how a forward pass over a batch is best cut into slices.
struct Footprint {
  int64_t activation_bytes = 0;  // the results of its products
  int64_t weight_bytes = 0;      // those that each slice reads whole, so not embedding tables
  int64_t parameter_bytes = 0;

  /// The activations that a slice should hold. It must have enough rows to pay for reading the weights; beyond that,
  /// the smaller it is, the more of it stays in cache.
  int64_t slice_bytes() const;
};

Footprint footprint_of(const ir::Values& outputs);

}  // namespace burnish::compile
