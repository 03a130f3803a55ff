#pragma once

#include "backend/cpu/simd/depthwise.h"
#include "graph/convolution.h"

namespace burnish::cpu {

/// A depthwise or narrowly grouped convolution's work, by rows of its target: x towards the input, and else y.
struct DepthwiseRows {
  DepthwiseRows(const ir::Convolution& op, const simd::DepthwiseRoutines& routines);

  /// For the whole vectors of channels, and for a ragged one after them.
  simd::DepthwiseColumns columns, ragged_columns;

  /// For each row of one image: the offsets of the source's rows that it reads, and of their weights.
  std::vector<std::vector<simd::Tap>> lines;

  int64_t source_image, target_row;  // in floats
};

}  // namespace burnish::cpu
