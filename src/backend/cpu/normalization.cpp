#include <cmath>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/rows.h"
#include "backend/threads.h"
#include "ops/layer_norm.h"
#include "ops/softmax.h"

namespace burnish::cpu {
namespace {

// A kernel that treats each row of the last axis alone.
class RowKernel : public Kernel {
 public:
  explicit RowKernel(const KernelRequest& request)
      : length_(request.outputs[0].shape.back()),
        rows_(request.outputs[0].size() / length_),
        threads_(static_cast<int>(std::min<int64_t>(rows_, threads_for(request, 4 * rows_ * length_)))) {}

  std::string_view implementation() const override { return "highway"; }

 protected:
  // Calls body(row, its offset, thread).
  template <class Body>
  void for_each_row(const Body& body) const {
    backend::parallel_ranges(threads_, rows_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t row = begin; row < end; ++row) body(row, row * length_, thread);
    });
  }

  const simd::RowRoutines& routines_ = simd::row_routines();
  int64_t length_, rows_;
  int threads_;
};

class SoftmaxKernel final : public RowKernel {
 public:
  SoftmaxKernel(const KernelRequest& request, bool logarithm, bool guarded)
      : RowKernel(request), logarithm_(logarithm), guarded_(guarded), is_backward_(request.inputs.size() > 1) {}

  bool may_overwrite(size_t, size_t) const override { return true; }

  void launch(const Arguments& arguments) const override {
    for_each_row([&](int64_t, int64_t at, int) {
      float* y = arguments.out() + at;
      if (is_backward_)
        return routines_.softmax_backward(logarithm_, arguments.in(0) + at, arguments.in(1) + at, length_, y);
      routines_.softmax(logarithm_, arguments.in(0) + at, length_, y);
      if (guarded_ && std::isnan(y[0])) std::fill_n(y, length_, 0.0F);
    });
  }

 private:
  bool logarithm_, guarded_, is_backward_;
};

class LayerNormKernel final : public RowKernel {
 public:
  LayerNormKernel(const KernelRequest& request, double epsilon)
      : RowKernel(request), epsilon_(static_cast<float>(epsilon)) {}

  void launch(const Arguments& arguments) const override {
    for_each_row([&](int64_t row, int64_t at, int) {
      routines_.layer_norm({arguments.in(0) + at, arguments.in(1), length_}, arguments.in(2), epsilon_,
                           arguments.out(0) + at, arguments.out(1)[row], arguments.out(2)[row]);
    });
  }

 private:
  float epsilon_;
};

class LayerNormBackwardKernel final : public RowKernel {
 public:
  using RowKernel::RowKernel;

  size_t scratch_bytes() const override { return 2 * length_ * threads_ * sizeof(float); }

  void launch(const Arguments& arguments) const override {
    auto* sums = static_cast<float*>(arguments.scratch);  // for each thread, the scale's and then the bias's
    std::fill_n(sums, 2 * length_ * threads_, 0.0F);
    for_each_row([&](int64_t row, int64_t at, int thread) {
      float* own = sums + 2 * length_ * thread;
      routines_.layer_norm_backward({arguments.in(0) + at, arguments.in(1), length_}, arguments.in(2)[row],
                                    arguments.in(3)[row], arguments.in(4) + at, arguments.out(0) + at, own,
                                    own + length_);
    });
    routines_.reduce_columns(ir::Fn::Add, sums, threads_, 2 * length_, length_, arguments.out(1));
    routines_.reduce_columns(ir::Fn::Add, sums + length_, threads_, 2 * length_, length_, arguments.out(2));
  }
};

}  // namespace

KernelPtr make_softmax(const KernelRequest& request) {
  if (!all_dense(request)) return nullptr;
  if (const auto* forward = op_as<ir::Softmax>(request)) {
    return std::make_unique<SoftmaxKernel>(request, forward->logarithm, forward->guarded);
  }
  return std::make_unique<SoftmaxKernel>(request, op_as<ir::SoftmaxBackward>(request)->logarithm, false);
}

KernelPtr make_layer_norm(const KernelRequest& request) {
  if (!all_dense(request)) return nullptr;
  if (const auto* forward = op_as<ir::LayerNorm>(request))
    return std::make_unique<LayerNormKernel>(request, forward->epsilon);
  return std::make_unique<LayerNormBackwardKernel>(request);
}

}  // namespace burnish::cpu
