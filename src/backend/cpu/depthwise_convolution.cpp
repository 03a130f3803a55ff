#include "backend/cpu/convolution.h"
#include "backend/cpu/packed_weights.h"
#include "backend/cpu/simd/functions.h"
#include "backend/cpu/window_runs.h"

namespace burnish::cpu {
namespace {

class DepthwiseConvolution final : public ProductKernel {
 public:
  DepthwiseConvolution(const KernelRequest& request, const ir::Convolution& op)
      : ProductKernel(request),
        runs_(op.geometry.window, op.geometry.x, op.direction == Direction::ToInput),
        to_weights_(op.direction == Direction::ToWeights),
        channels_(op.geometry.groups),
        filter_floats_(element_count(op.geometry.w)),
        threads_(threads_for_convolution(request, op.geometry)) {
    if (!has_constant_filters(request, op)) return;
    filters_ = packed_dense_weights(request.inputs[1], "dense", filter_floats_, [&](const float* dense, float* packed) {
      std::copy_n(dense, filter_floats_, packed);
    });
  }

  std::string_view implementation() const override { return "depthwise"; }

  void launch(const Arguments& arguments) const override {
    const simd::Finish finish = finish_for(arguments);
    if (to_weights_) return sum_to_weights(arguments, finish.addend);
    const float* w = filters_ ? filters_.get() : arguments.in(1);
    runs_.for_each_sweep(threads_, [&](const simd::Sweep& sweep, int64_t source, int64_t target) {
      routines_.depthwise(sweep, arguments.in(0) + source, w, finish.from(target, 0), arguments.out() + target);
    });
  }

 private:
  // Threads split the channels, so none needs sums of its own.
  void sum_to_weights(const Arguments& arguments, const float* addend) const {
    float* dw = arguments.out();
    if (addend == nullptr) {
      std::fill_n(dw, filter_floats_, 0.0F);
    } else if (addend != dw) {
      std::copy_n(addend, filter_floats_, dw);
    }
    backend::parallel_ranges(threads_, ceil_div(channels_, simd::kMostLanes), [&](int64_t begin, int64_t end, int) {
      const simd::Range channels{begin * simd::kMostLanes, std::min(end * simd::kMostLanes, channels_)};
      runs_.for_each_sweep(1, [&](const simd::Sweep& sweep, int64_t source, int64_t target) {
        routines_.depthwise_to_weights(sweep, channels, arguments.in(0) + source, arguments.in(1) + target, dw);
      });
    });
  }

  const simd::SlidingRoutines& routines_ = simd::sliding_routines();
  WindowRuns runs_;
  bool to_weights_;
  int64_t channels_, filter_floats_;
  int threads_;
  PackedWeights filters_;
};

}  // namespace

KernelPtr make_depthwise_convolution(const KernelRequest& request, const ir::Convolution& op) {
  const ir::ConvGeometry& geometry = op.geometry;
  if (geometry.groups != geometry.x.back() || geometry.groups != geometry.y.back()) return nullptr;
  return std::make_unique<DepthwiseConvolution>(request, op);
}

}  // namespace burnish::cpu
