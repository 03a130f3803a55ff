#include "train/step/arrangement.h"

#include <algorithm>

namespace burnish::train {

int64_t Arrangement::micro_batch_rows(int64_t rows, int64_t bytes_per_row) const {
  const int64_t wanted = micro_batch_bytes == 0 ? rows : ceil_div(micro_batch_bytes, bytes_per_row);
  const int64_t most = std::clamp<int64_t>(most_activation_bytes / bytes_per_row, 1, rows);
  return ceil_div(rows, std::max(rows / wanted, ceil_div(rows, most)));
}

// Workers have no barriers, but each has gradients and a micro-batch of its own, so they are used only where those are
// small beside the whole batch's activations.
Arrangement arrange(const compile::Footprint& footprint, int64_t rows, int threads) {
  constexpr int64_t kSpareBytes = 32 << 20;
  constexpr int64_t kEnoughRows = 16;  // to keep a product's tiles full, however small the activations
  const int64_t micro_batch_bytes = footprint.slice_bytes();
  const int64_t shard_bytes = footprint.activation_bytes / threads;
  const int64_t worker_bytes = (threads - 1) * (footprint.parameter_bytes + std::min(micro_batch_bytes, shard_bytes));
  const bool fills_workers = rows >= kEnoughRows * threads || (rows >= threads && shard_bytes >= micro_batch_bytes);
  if (fills_workers && worker_bytes <= std::max(kSpareBytes, footprint.activation_bytes / 4)) {
    return {threads, micro_batch_bytes};
  }
  const int64_t shared_micro_batch = micro_batch_bytes * std::max(threads / 2, 1);
  return {1, footprint.activation_bytes >= 2 * shared_micro_batch ? shared_micro_batch : 0};
}

}  // namespace burnish::train
