#include "backend/cpu/sparse/symbolic.h"

#include <limits>
#include <thread>
#include <utility>

#include "backend/cpu/sparse/row_finder.h"
#include "backend/cpu/sparse/shares.h"
#include "core/available_memory.h"
#include "core/errors.h"
#include "core/memory.h"
#include "core/sparse/rearrange.h"

namespace burnish::cpu {
namespace {

using csr::Pattern;
using csr::PatternPtr;

// Consecutive rows of the product.
struct Run {
  int64_t begin = 0, end = 0;
  int64_t work = 0, most_entries = 0;
};

template <class Index>
class Symbolic {
 public:
  Symbolic(const Pattern& a, const Pattern& b, int threads) : a_(a), b_(b), threads_(threads) {
    constexpr int64_t kEntriesPerThread = 2048;
    threads_ = static_cast<int>(std::clamp<int64_t>((a.entries() + b.entries()) / kEntriesPerThread, 1, threads));
    threads_ = threads_with_workspace(threads_, b.extent.columns * sizeof(uint16_t), a.bytes() + b.bytes());
    cut_into_runs();
    workers_.resize(threads_);
  }

  // At least the number of entries, and so few that memory holds them. Rejects a product for which there is none.
  int64_t room_needed(size_t value_bytes) {
    double most = 0;
    for (const Run& run : runs_) most += static_cast<double>(run.most_entries);
    const auto entry_bytes = static_cast<double>(sizeof(Index) + value_bytes);
    if (most <= static_cast<double>(std::numeric_limits<Index>::max()) && fits_in_memory(most * entry_bytes)) {
      return static_cast<int64_t>(most);
    }
    constexpr std::string_view kWhat = "the product of these sparse matrices";
    require_memory(fewest_entries() * entry_bytes, kWhat);
    const int64_t entries = count_entries(static_cast<int64_t>(available_memory() / entry_bytes));
    require_memory(static_cast<double>(entries) * entry_bytes, kWhat);
    return entries;
  }

  // One pass. A run is found in a buffer that stays in the cache, and copied out once the one before it has said where
  // it ends. The room that is left over is never touched, so it takes no memory.
  PatternPtr find(int64_t room) {
    const csr::Extent extent{a_.extent.members, a_.extent.rows, b_.extent.columns};
    const Array offsets = Array::uninitialized({dtype_of<Index>(), {extent.all_rows() + 1}});
    const Array indices = Array::uninitialized({dtype_of<Index>(), {room}});
    int64_t longest = 0;
    for (const Run& run : runs_) longest = std::max(longest, std::min(run.most_entries, room));
    prepare_workers(longest);
    Index* ends = offsets.data<Index>() + 1;
    ends[-1] = 0;
    std::atomic<int64_t> placed_runs{0};
    int64_t entries = 0;
    take_shares(threads_, std::ssize(runs_), [&](int64_t number, int thread) {
      const Run& run = runs_[number];
      Worker& worker = *workers_[thread];
      Index* const buffer = worker.buffer.template data<Index>();
      Index* const found = worker.finder.product_rows(run.begin, run.end, buffer, ends + run.begin);
      while (placed_runs.load(std::memory_order_acquire) != number) std::this_thread::yield();
      const auto first = static_cast<Index>(std::exchange(entries, entries + (found - buffer)));
      placed_runs.store(number + 1, std::memory_order_release);
      std::copy(buffer, found, indices.data<Index>() + first);
      for (int64_t row = run.begin; row < run.end; ++row) ends[row] += first;
    });
    return std::make_shared<const Pattern>(extent, offsets, indices.rows(0, entries));
  }

 private:
  struct alignas(kAlignment) Worker {
    RowFinder<Index> finder;
    Array buffer;
  };

  // Before any run begins, so that none can fail while another waits for it.
  void prepare_workers(int64_t buffer_length) {
    backend::parallel(threads_, [&](int thread) {
      if (!workers_[thread]) workers_[thread] = std::make_unique<Worker>(RowFinder<Index>(a_, b_));
      workers_[thread]->buffer = Array::uninitialized({dtype_of<Index>(), {buffer_length + 1}});
    });
  }

  void cut_into_runs() {
    constexpr int64_t kMostBlocks = 1 << 14;
    constexpr int64_t kRunWork = 1 << 16;
    const int64_t rows = a_.extent.all_rows();
    const int64_t block_rows = std::max<int64_t>(ceil_div(rows, kMostBlocks), 16);
    std::vector<Run> blocks(ceil_div(rows, block_rows));
    backend::parallel_ranges(threads_, std::ssize(blocks), [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) blocks[i] = measured(i * block_rows, std::min((i + 1) * block_rows, rows));
    });
    const auto append = [&](const Run& next) {
      if (runs_.empty() || runs_.back().work + next.work > kRunWork) return runs_.push_back(next);
      Run& last = runs_.back();
      last = {last.begin, next.end, last.work + next.work, last.most_entries + next.most_entries};
    };
    for (const Run& block : blocks) {
      if (block.work <= kRunWork) {
        append(block);
      } else {
        for (int64_t row = block.begin; row < block.end; ++row) append(measured(row, row + 1));
      }
    }
  }

  Run measured(int64_t begin, int64_t end) const {
    const csr::View<Index> a = a_.view<Index>();
    const csr::View<Index> b = b_.view<Index>();
    Run run{begin, end, end - begin};
    if (is_small(b_.extent)) {
      const int64_t entries = a.offsets[end] - a.offsets[begin];
      run.most_entries = std::min(end - begin, entries) * b.columns;
      run.work += entries + run.most_entries;
      return run;
    }
    MemberCursor member(begin, a.rows, b.rows);
    for (int64_t row = begin; row < end; ++row) {
      const Index* starts = b.offsets + member.first_for(row);
      int64_t products = 0;
      for (int64_t p = a.offsets[row]; p < a.offsets[row + 1]; ++p) {
        products += starts[a.indices[p] + 1] - starts[a.indices[p]];
      }
      run.work += products;
      run.most_entries += std::min(products, b.columns);
    }
    return run;
  }

  // A row of the product has all the columns of each row of b that it takes.
  double fewest_entries() {
    prepare_workers(b_.extent.columns);
    auto* buffer = workers_[0]->buffer.template data<Index>();
    std::vector<Index> distinct(b_.extent.all_rows());
    for (size_t row = 0; row < distinct.size(); ++row)
      distinct[row] = workers_[0]->finder.row_of_b(row, buffer) - buffer;
    double fewest = 0;
    for (int64_t row = 0; row < a_.extent.all_rows(); ++row) {
      const Index* own = distinct.data() + row / a_.extent.rows * b_.extent.rows;
      Index longest = 0;
      for (int64_t p = a_.offset(row); p < a_.offset(row + 1); ++p) longest = std::max(longest, own[a_.column(p)]);
      fewest += static_cast<double>(longest);
    }
    return fewest;
  }

  // Gives up once the count has passed `limit`.
  int64_t count_entries(int64_t limit) {
    std::atomic<int64_t> entries{0};
    take_shares(threads_, std::ssize(runs_), [&](int64_t number, int thread) {
      if (entries > limit) return;
      Run& run = runs_[number];
      auto* buffer = workers_[thread]->buffer.template data<Index>();
      run.most_entries = 0;
      for (int64_t row = run.begin; row < run.end; ++row) {
        Index count = 0;
        workers_[thread]->finder.product_rows(row, row + 1, buffer, &count);
        run.most_entries += count;
      }
      entries += run.most_entries;
    });
    if (entries > limit) {
      reject(
          "the product of these sparse matrices has over {} entries, which is more than memory holds; work on a part "
          "at a time",
          limit);
    }
    return entries;
  }

  const Pattern& a_;
  const Pattern& b_;
  int threads_;
  std::vector<Run> runs_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

PatternPtr find_pattern(const PatternPtr& a, const PatternPtr& b, size_t value_bytes, int threads) {
  if (a->index_dtype() == DType::Int32 && b->index_dtype() == DType::Int32) {
    Symbolic<int32_t> narrow(*a, *b, threads);
    const int64_t room = narrow.room_needed(value_bytes);
    if (room <= std::numeric_limits<int32_t>::max()) return narrow.find(room);
  }
  Symbolic<int64_t> wide(*csr::widened(a), *csr::widened(b), threads);
  return wide.find(wide.room_needed(value_bytes));
}

PatternPtr find_among_used_columns(const PatternPtr& a, const PatternPtr& b, size_t value_bytes, int threads) {
  const std::vector<int64_t> used = csr::used_columns({b});
  const PatternPtr compact = find_pattern(a, csr::compacted(*b, used), value_bytes, threads);
  for (int64_t entry = 0; entry < compact->entries(); ++entry)
    compact->indices.set(entry, used[compact->column(entry)]);
  const csr::Extent extent{a->extent.members, a->extent.rows, b->extent.columns};
  return std::make_shared<const Pattern>(extent, compact->offsets, compact->indices);
}

}  // namespace

PatternPtr product_pattern(const PatternPtr& a, const PatternPtr& b, DType dtype, int threads) {
  const auto find = csr::is_too_wide(*b) ? find_among_used_columns : find_pattern;
  return a->remembered("product", [&] { return csr::Derived{find(a, b, size_of(dtype), threads)}; }, b).pattern;
}

}  // namespace burnish::cpu
