#pragma once

#include "compile/footprint.h"

namespace burnish::train {

/// How a batch is cut up. Either each thread is a worker with gradients of its own and single-threaded kernels, or
/// there is one worker whose kernels use every thread. A worker takes its shard a micro-batch at a time.
struct Arrangement {
  int workers = 1;

  /// The activations that a micro-batch should hold. Zero for the whole batch at once.
  int64_t micro_batch_bytes = 0;

  /// See GradientCache.
  bool caches_gradients = false;

  /// Where memory is short: the most activations of a micro-batch, and the most that its backward pass keeps.
  int64_t most_activation_bytes = INT64_MAX, most_kept_bytes = INT64_MAX;

  /// The rows of a micro-batch, for a worker's shard of `rows` rows with this many bytes of activations each.
  int64_t micro_batch_rows(int64_t rows, int64_t bytes_per_row) const;
};

/// The best arrangement if samples are independent. It depends on nothing measured, so that runs repeat bit for bit.
Arrangement arrange(const compile::Footprint& footprint, int64_t rows, int threads);

}  // namespace burnish::train
