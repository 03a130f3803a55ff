#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/dtype.h"

namespace burnish::distributed {

/// A range of a buffer that is summed over the replicas in one go. It begins and ends on a cache line.
struct Bucket {
  size_t offset = 0, bytes = 0;
  DType dtype = DType::Float32;  // or Float64

  size_t end() const { return offset + bytes; }

  /// The part that one of `replicas` replicas adds up for all of them.
  Bucket share(int rank, int replicas) const;
};

/// In order, with no gaps.
using Buckets = std::vector<Bucket>;

/// One replica's buffer, whose buckets are replaced by their sums over all replicas, round after round.
/// Sums are taken in the order of the ranks, so the bits depend on neither timing nor transport.
class Sums {
 public:
  virtual ~Sums() = default;

  /// Zeros at first.
  virtual std::shared_ptr<void> memory() const = 0;

  /// Says that the first `count` buckets are ready, and does what can be done without waiting.
  /// They must not be touched until `finish` returns.
  virtual void offer(size_t count) = 0;

  /// Offers the rest, and waits for every sum. The next round may then begin.
  virtual void finish() = 0;
};

/// Adds the ranges that begin at `parts`, in order, and writes the sum to each of `results`, which may be among them.
void add_ranges(DType dtype, size_t bytes, std::span<std::byte* const> parts, std::span<std::byte* const> results);

}  // namespace burnish::distributed
