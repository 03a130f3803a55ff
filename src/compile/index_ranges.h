#pragma once

#include "graph/reference.h"

namespace burnish::compile {

/// What is known of int64 indices before they are computed. Each is `fixed` plus `varying`, and `varying` is a multiple
/// of `step` from zero to `span`. All have the indices' shape.
struct IndexRanges {
  /// The span of an index about which nothing is known.
  static constexpr int64_t kUnbounded = int64_t{1} << 60;

  Array fixed, span, step;
  ir::Value varying;
};

/// Sees through the arithmetic that flattens coordinates, such as `arange(batch) * length + argmax(x)`.
IndexRanges index_ranges(const ir::Value& indices, ir::ReferenceEvaluator& constants);

/// How far apart two neighbouring samples are, among the indices and along the axis that they index.
struct SampleStrides {
  int64_t indices, axis;
};

/// The strides, if each sample's indices stay within its own places on an axis of `length`, and are fixed alike.
std::optional<SampleStrides> sample_strides(const IndexRanges& ranges, int64_t length, int64_t batch,
                                            std::optional<int64_t> index_stride, std::optional<int64_t> axis_stride);

}  // namespace burnish::compile
