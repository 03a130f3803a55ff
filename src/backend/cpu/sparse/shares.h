#pragma once

#include <atomic>
#include <vector>

#include "backend/threads.h"
#include "core/sparse/pattern.h"

// Rows cut into shares of about equal work. No result depends on where the cuts fall, or on who takes a share.
namespace burnish::cpu {

/// Share i has the rows from cuts[i] up to cuts[i + 1].
using Cuts = std::vector<int64_t>;

/// Where work goes with the rows and their entries.
Cuts cut_by_entries(const csr::Pattern& pattern, int64_t shares);

/// The multiplications of a product, estimated from a sample of the left operand's entries.
class ProductWork {
 public:
  ProductWork(const csr::Pattern& a, const csr::Pattern& b);

  int64_t total() const { return total_; }

  /// True if the rows of b that one row of a meets tend to lie far from those that the row before it met.
  bool is_scattered() const { return 4 * far_samples_ > std::ssize(samples_); }

  Cuts cut_rows_of_a(int64_t shares) const { return cut(&Sample::row_of_a, rows_of_a_, shares); }
  Cuts cut_rows_of_b(int64_t shares) const { return cut(&Sample::row_of_b, rows_of_b_, shares); }

 private:
  struct Sample {
    int64_t row_of_a, row_of_b, work;
  };

  Cuts cut(int64_t Sample::* row, int64_t rows, int64_t shares) const;

  std::vector<Sample> samples_;
  int64_t rows_of_a_, rows_of_b_, total_ = 0, far_samples_ = 0;
};

/// How many of `threads` may each have a workspace, for work on `data_bytes`, without doubling the memory in use.
int threads_with_workspace(int threads, size_t workspace_bytes, size_t data_bytes);

/// Calls body(share, thread) for each share. They are begun in order, each by the first thread that is free.
template <class Body>
void take_shares(int threads, int64_t shares, const Body& body) {
  std::atomic<int64_t> next{0};
  backend::parallel(static_cast<int>(std::clamp<int64_t>(shares, 1, threads)), [&](int thread) {
    for (int64_t share = next++; share < shares; share = next++) body(share, thread);
  });
}

}  // namespace burnish::cpu
