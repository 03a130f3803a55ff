#pragma once

#include <atomic>

#include "distributed/group.h"
#include "graph/node.h"

namespace burnish::train {

/// The positions of the weights, in the order that the backward pass of `predictions` is done with them.
std::vector<size_t> backward_order(const ir::Values& predictions, const ir::Values& weights, const ir::Values& inputs);

/// The reduce program over replicas. It holds each worker's gradients in one buffer, and sums them over the workers and
/// the replicas a bucket at a time, as the backward pass finishes them. The sums are left in the first worker's.
class GradientExchange {
 public:
  /// `order` is from `backward_order`. All replicas make theirs together, with the same types and order.
  GradientExchange(distributed::Group& replicas, const Types& types, const std::vector<size_t>& order, int workers,
                   const Device* device);

  const Arrays& gradients(int worker) const { return gradients_[worker]; }

  /// Before the step's last batch, which the first `running` workers take. The first `filled` will have gradients.
  void expect(int running, int filled);

  /// A running worker says, from its own thread, that it is done with one gradient. The first worker's thread sends.
  void mark_final(int worker, size_t weight);

  /// Sums whatever is left, and waits. A replica whose shard had no rows has no filled workers.
  void finish(int filled, int threads);

 private:
  void lay_out(const Types& types, const std::vector<size_t>& order);
  Array range_of(int worker, const distributed::Bucket& bucket) const;
  void add_workers(const distributed::Bucket& bucket) const;
  void sum_on_gpus();
  void sum_through_host();

  distributed::Group& replicas_;
  const Device* device_;
  distributed::Buckets buckets_;
  std::vector<size_t> offsets_;                          // of each weight
  std::vector<std::pair<size_t, size_t>> bucket_spans_;  // of each weight
  std::vector<int> weights_in_;                          // each bucket
  std::unique_ptr<distributed::Sums> sums_;              // null where NCCL does the work
  std::vector<std::shared_ptr<void>> buffers_;           // of each worker
  std::vector<Arrays> gradients_;

  std::vector<std::atomic<int>> awaited_;  // how many calls of `mark_final` each bucket still needs
  int filled_ = 0;
  size_t offered_ = 0;
};

}  // namespace burnish::train
