#include "graph/pooling.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/window_runs.h"

namespace burnish::cpu {
namespace {

class PoolKernel final : public Kernel {
 public:
  enum class Mode : uint8_t { Max, Sum, Spread };

  PoolKernel(const KernelRequest& request, const ir::Window& window, const Shape& x_shape, Mode mode)
      : runs_(window, x_shape, mode == Mode::Spread),
        mode_(mode),
        has_taps_(request.inputs.size() > 1),
        threads_(threads_for(request, element_count(x_shape))) {}

  std::string_view implementation() const override { return "highway"; }

  void launch(const Arguments& arguments) const override {
    runs_.for_each_sweep(threads_, [&](const simd::Sweep& sweep, int64_t source, int64_t target) {
      const float* from = arguments.in(0) + source;
      float* to = arguments.out() + target;
      if (mode_ == Mode::Max) return routines_.max_pool(sweep, from, to, arguments.out<int32_t>(1) + target);
      const bool spreads = mode_ == Mode::Spread;
      const int32_t* taps = has_taps_ ? arguments.in<int32_t>(1) + (spreads ? source : target) : nullptr;
      routines_.sum_pool(sweep, from, taps, spreads, to);
    });
  }

 private:
  const simd::SlidingRoutines& routines_ = simd::sliding_routines();
  WindowRuns runs_;
  Mode mode_;
  bool has_taps_;
  int threads_;
};

}  // namespace

KernelPtr make_pooling(const KernelRequest& request) {
  using Mode = PoolKernel::Mode;
  if (!all_dense(request)) return nullptr;
  if (const auto* pool = op_as<ir::MaxPool>(request)) {
    return std::make_unique<PoolKernel>(request, pool->window, request.inputs[0].layout.shape, Mode::Max);
  }
  const auto& pool = *op_as<ir::SumPool>(request);
  return std::make_unique<PoolKernel>(request, pool.window, pool.x_shape, pool.spreads ? Mode::Spread : Mode::Sum);
}

}  // namespace burnish::cpu
