#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/rows.h"
#include "backend/threads.h"
#include "graph/reductions.h"

namespace burnish::cpu {
namespace {

// Folds the middle axis of [outer, length, inner]. With too few outer rows to share out, each thread folds a part of
// the middle axis, and the parts are folded in order.
class ReduceKernel final : public Kernel {
 public:
  ReduceKernel(const KernelRequest& request, const ir::Reduce& op) : fn_(op.fn) {
    const Shape& shape = request.inputs[0].layout.shape;
    outer_ = element_count(shape, 0, op.axes.front());
    length_ = element_count(shape, op.axes.front(), op.axes.back() + 1);
    inner_ = element_count(shape, op.axes.back() + 1, std::ssize(shape));
    threads_ = threads_for(request, element_count(shape));
    splits_length_ = outer_ < threads_ && length_ >= threads_;
  }

  std::string_view implementation() const override { return "highway"; }
  size_t scratch_bytes() const override { return splits_length_ ? threads_ * inner_ * sizeof(float) : 0; }

  void launch(const Arguments& arguments) const override {
    if (!splits_length_) {
      return backend::parallel_ranges(threads_, outer_, [&](int64_t begin, int64_t end, int) {
        fold(arguments.in(0) + begin * length_ * inner_, end - begin, length_, arguments.out() + begin * inner_);
      });
    }
    auto* parts = static_cast<float*>(arguments.scratch);
    for (int64_t row = 0; row < outer_; ++row) {
      backend::parallel_ranges(threads_, length_, [&](int64_t begin, int64_t end, int thread) {
        fold(arguments.in(0) + (row * length_ + begin) * inner_, 1, end - begin, parts + thread * inner_);
      });
      fold(parts, 1, threads_, arguments.out() + row * inner_);
    }
  }

 private:
  void fold(const float* x, int64_t rows, int64_t length, float* y) const {
    if (inner_ == 1) return routines_.reduce_rows(fn_, x, rows, length, y);
    for (int64_t row = 0; row < rows; ++row) {
      routines_.reduce_columns(fn_, x + row * length * inner_, length, inner_, inner_, y + row * inner_);
    }
  }

  const simd::RowRoutines& routines_ = simd::row_routines();
  ir::Fn fn_;
  int64_t outer_, length_, inner_;
  int threads_;
  bool splits_length_;
};

}  // namespace

KernelPtr make_reduce(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<ReduceKernel>(request, *op_as<ir::Reduce>(request)) : nullptr;
}

}  // namespace burnish::cpu
