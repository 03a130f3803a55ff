#include <utility>

#include "backend/cpu/simd/sparse_rows.h"
#include "backend/cpu/sparse/factories.h"
#include "backend/cpu/sparse/shares.h"
#include "core/memory.h"
#include "core/sparse/rearrange.h"
#include "graph/sparse/dense_products.h"
#include "graph/sparse/sparse_product.h"

namespace burnish::cpu {
namespace {

using Direction = ir::SparseProduct::Direction;

// Several for each thread, so that one that is slowed, or whose work was misjudged, holds up little.
int64_t shares_for(int threads) { return threads == 1 ? 1 : 8 * threads; }

ir::ProductPatterns with_one_index_dtype(const ir::ProductPatterns& patterns) {
  const auto& [a, b, c, is_exact] = patterns;
  if (a->index_dtype() == b->index_dtype() && a->index_dtype() == c->index_dtype()) return patterns;
  return {csr::widened(a), csr::widened(b), csr::widened(c), is_exact};
}

// Threads that fault on one new huge page each clear a page of their own for it, so they first take separate ones.
void touch_pages(int threads, std::byte* memory, int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  backend::parallel_ranges(threads, bytes / kHugePage, [&](int64_t begin, int64_t end, int) {
    for (int64_t page = begin; page < end; ++page) memory[page * kHugePage] = std::byte{0};
  });
}

// A product of sparse matrices, in any direction. Each thread has a dense row of the product to work in.
class ProductOfSparse : public Kernel {
 public:
  ProductOfSparse(const KernelRequest& request, const ir::ProductPatterns& patterns)
      : patterns_(with_one_index_dtype(patterns.without_idle_columns())),
        width_(size_of(request.outputs[0].dtype)),
        routines_(simd::sparse_routines(request.outputs[0].dtype, patterns_.a->index_dtype())),
        work_(*patterns_.a, *patterns_.b),
        workspace_bytes_(round_up(patterns_.c->extent.columns * width_, kAlignment)) {
    size_t data_bytes = 0;
    for (const auto& pattern : {patterns.a, patterns.b, patterns.c}) {
      data_bytes += pattern->bytes() + pattern->entries() * width_;
    }
    threads_ = threads_with_workspace(threads_for(request, work_.total()), workspace_bytes_, data_bytes);
  }

  std::string_view implementation() const override { return "highway"; }
  size_t scratch_bytes() const override { return threads_ * workspace_bytes_; }

 protected:
  // Calls body(rows, workspace) for each share.
  template <class Body>
  void for_each_share(const Arguments& arguments, const Body& body) const {
    std::vector<char> is_cleared(threads_);
    take_shares(threads_, std::ssize(cuts_) - 1, [&](int64_t share, int thread) {
      void* workspace = static_cast<std::byte*>(arguments.scratch) + thread * workspace_bytes_;
      if (std::exchange(is_cleared[thread], 1) == 0) std::memset(workspace, 0, workspace_bytes_);
      body(simd::RowRange{cuts_[share], cuts_[share + 1]}, workspace);
    });
  }

  simd::SparseOperands operands(const void* a, const void* b, const void* c, bool conjugates = false) const {
    return {patterns_.a.get(),  patterns_.b.get(),    patterns_.c.get(), a, b, c,
            patterns_.is_exact, work_.is_scattered(), conjugates};
  }

  ir::ProductPatterns patterns_;
  int64_t width_;
  const simd::SparseRoutines& routines_;
  ProductWork work_;
  size_t workspace_bytes_;
  int threads_ = 1;
  Cuts cuts_;
};

// Toward c or a, whose rows are those of a.
class ByRowsOfA final : public ProductOfSparse {
 public:
  ByRowsOfA(const KernelRequest& request, const ir::SparseProduct& op)
      : ProductOfSparse(request, op.patterns), direction_(op.direction), result_bytes_(request.outputs[0].bytes()) {
    cuts_ = work_.cut_rows_of_a(shares_for(threads_));
  }

  void launch(const Arguments& arguments) const override {
    const auto [first, second] = std::pair(arguments.inputs[0], arguments.inputs[1]);
    touch_pages(threads_, arguments.out<std::byte>(), result_bytes_);
    for_each_share(arguments, [&](simd::RowRange rows, void* workspace) {
      if (direction_ == Direction::ToC) {
        routines_.multiply(operands(first, second, nullptr), rows, workspace, arguments.outputs[0]);
      } else {
        routines_.gradients(operands(nullptr, first, second), rows, {0, patterns_.b->extent.all_rows()}, workspace,
                            arguments.outputs[0], nullptr);
      }
    });
  }

 private:
  Direction direction_;
  int64_t result_bytes_;
};

// Toward b, or both a and b. A thread owns rows of b and takes the rows of a in order, so that each sum has one order
// at any thread count, with no atomics and no transposed copy of the cotangent.
class ByRowsOfB final : public ProductOfSparse {
 public:
  ByRowsOfB(const KernelRequest& request, const ir::ProductPatterns& patterns, bool conjugates)
      : ProductOfSparse(request, patterns), gives_both_(request.outputs.size() == 2), conjugates_(conjugates) {
    // Each share reads the whole of the members of a that it meets.
    const int64_t shares = shares_for(threads_);
    cuts_ = work_.cut_rows_of_b(patterns.a->extent.members > 4 * shares ? shares : threads_);
  }

  void launch(const Arguments& arguments) const override {
    const void* const* in = arguments.inputs;
    const auto given = gives_both_ ? operands(in[0], in[1], in[2], conjugates_) : operands(in[0], nullptr, in[1]);
    void* da = gives_both_ ? arguments.outputs[0] : nullptr;
    auto* db = arguments.out<std::byte>(gives_both_ ? 1 : 0);
    const csr::Pattern& b = *patterns_.b;
    const int64_t member_rows = patterns_.a->extent.rows;
    for_each_share(arguments, [&](simd::RowRange owned, void* workspace) {
      std::fill(db + b.offset(owned.begin) * width_, db + b.offset(owned.end) * width_, std::byte{0});
      const simd::RowRange rows{owned.begin / b.extent.rows * member_rows,
                                ceil_div(owned.end, b.extent.rows) * member_rows};
      routines_.gradients(given, rows, owned, workspace, da, db);
    });
  }

 private:
  bool gives_both_, conjugates_;
};

class ProductWithDense final : public Kernel {
 public:
  ProductWithDense(const KernelRequest& request, csr::PatternPtr pattern, bool samples)
      : pattern_(std::move(pattern)), width_(request.inputs[0].layout.shape[1]) {
    const auto& routines = simd::sparse_routines(request.outputs[0].dtype, pattern_->index_dtype());
    routine_ = samples ? routines.sample : routines.times_dense;
    threads_ = threads_for(request, (pattern_->entries() + pattern_->extent.all_rows()) * ceil_div(width_, 4));
    cuts_ = cut_by_entries(*pattern_, shares_for(threads_));
  }

  std::string_view implementation() const override { return "highway"; }

  void launch(const Arguments& arguments) const override {
    take_shares(threads_, std::ssize(cuts_) - 1, [&](int64_t share, int) {
      routine_({pattern_.get(), width_}, {cuts_[share], cuts_[share + 1]}, arguments.inputs[0], arguments.inputs[1],
               arguments.outputs[0]);
    });
  }

 private:
  csr::PatternPtr pattern_;
  int64_t width_;
  decltype(simd::SparseRoutines::sample) routine_;
  int threads_;
  Cuts cuts_;
};

}  // namespace

KernelPtr make_sparse_product(const KernelRequest& request) {
  if (!all_dense(request)) return nullptr;
  if (const auto* both = op_as<ir::SparseProductBackward>(request)) {
    return std::make_unique<ByRowsOfB>(request, both->patterns, both->conjugates);
  }
  const auto& op = *op_as<ir::SparseProduct>(request);
  if (op.direction == Direction::ToB) return std::make_unique<ByRowsOfB>(request, op.patterns, false);
  return std::make_unique<ByRowsOfA>(request, op);
}

KernelPtr make_sparse_dense_product(const KernelRequest& request) {
  if (!all_dense(request)) return nullptr;
  if (const auto* op = op_as<ir::SampledProduct>(request)) {
    return std::make_unique<ProductWithDense>(request, op->pattern, true);
  }
  return std::make_unique<ProductWithDense>(request, op_as<ir::SparseTimesDense>(request)->pattern, false);
}

}  // namespace burnish::cpu
