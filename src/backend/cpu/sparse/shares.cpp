#include "backend/cpu/sparse/shares.h"

#include <random>
#include <ranges>

namespace burnish::cpu {

Cuts cut_by_entries(const csr::Pattern& pattern, int64_t shares) {
  const int64_t rows = pattern.extent.all_rows();
  const auto work_before = [&](int64_t row) { return row + pattern.offset(row); };
  const auto all_rows = std::views::iota(int64_t{0}, rows);
  Cuts cuts{0};
  for (int64_t share = 1; share < shares; ++share) {
    const int64_t wanted = work_before(rows) / shares * share;
    cuts.push_back(std::ranges::lower_bound(all_rows, wanted, {}, work_before) - all_rows.begin());
  }
  cuts.push_back(rows);
  return cuts;
}

ProductWork::ProductWork(const csr::Pattern& a, const csr::Pattern& b)
    : rows_of_a_(a.extent.all_rows()), rows_of_b_(b.extent.all_rows()) {
  constexpr int64_t kMostSamples = 1024;
  constexpr int64_t kWorkToBeginRow = 4;
  constexpr int64_t kNearEntries = 1 << 14;
  const int64_t stride = std::max<int64_t>(ceil_div(a.entries(), kMostSamples), 1);
  std::minstd_rand jitter;  // NOLINT(bugprone-random-generator-seed): it only keeps samples off a pattern's own period
  for (int64_t first = 0; first < a.entries(); first += stride) {
    const int64_t entry = std::min(first + static_cast<int64_t>(jitter() % stride), a.entries() - 1);
    const int64_t row = a.row_of(entry);
    const int64_t first_row = row / a.extent.rows * b.extent.rows;
    const int64_t k = first_row + a.column(entry);
    const int64_t earlier = std::max<int64_t>(entry - (a.offset(row + 1) - a.offset(row)), 0);
    far_samples_ += std::abs(b.offset(k) - b.offset(first_row + a.column(earlier))) > kNearEntries ? 1 : 0;
    samples_.push_back({row, k, stride * (kWorkToBeginRow + b.offset(k + 1) - b.offset(k))});
    total_ += samples_.back().work;
  }
}

Cuts ProductWork::cut(int64_t Sample::* row, int64_t rows, int64_t shares) const {
  std::vector<Sample> samples = samples_;
  std::ranges::sort(samples, {}, row);
  Cuts cuts{0};
  int64_t before = 0;
  for (const Sample& sample : samples) {
    if (std::ssize(cuts) < shares && before >= total_ / shares * std::ssize(cuts) && sample.*row > cuts.back()) {
      cuts.push_back(sample.*row);
    }
    before += sample.work;
  }
  cuts.push_back(rows);
  return cuts;
}

int threads_with_workspace(int threads, size_t workspace_bytes, size_t data_bytes) {
  constexpr size_t kNegligible = 8 << 20;
  const size_t affordable = std::max(data_bytes / 2, kNegligible) / std::max<size_t>(workspace_bytes, 1);
  return static_cast<int>(std::clamp<size_t>(affordable, 1, threads));
}

}  // namespace burnish::cpu
