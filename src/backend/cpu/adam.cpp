#include "ops/adam.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/functions.h"
#include "backend/threads.h"

namespace burnish::cpu {
namespace {

class AdamKernel final : public Kernel {
 public:
  AdamKernel(const KernelRequest& request, const ir::AdamUpdate& op)
      : constants_{static_cast<float>(op.beta1), static_cast<float>(op.beta2), static_cast<float>(1 - op.beta1),
                   static_cast<float>(1 - op.beta2), static_cast<float>(op.epsilon)},
        size_(request.outputs[0].size()),
        replicas_(std::ssize(request.inputs) - ir::AdamUpdate::kFirstGradient),
        threads_(threads_for(request, 2 * size_)) {}

  std::string_view implementation() const override { return "highway"; }
  bool may_overwrite(size_t output, size_t input) const override { return output == input; }

  void launch(const Arguments& arguments) const override {
    using enum ir::AdamUpdate::Position;
    simd::AdamScalars scalars = constants_;
    scalars.gradient_scale = *arguments.in(kGradientScale);
    scalars.coupled_decay = *arguments.in(kCoupledDecay);
    scalars.retention = *arguments.in(kRetention);
    scalars.step_size = *arguments.in(kStepSize);
    scalars.deviation_scale = *arguments.in(kDeviationScale);
    const auto* inputs = reinterpret_cast<const float* const*>(arguments.inputs);
    const simd::AdamArrays arrays{inputs, reinterpret_cast<float* const*>(arguments.outputs), inputs + kFirstGradient,
                                  replicas_};
    backend::parallel_ranges(threads_, ceil_div(size_, simd::kMostLanes), [&](int64_t begin, int64_t end, int) {
      routines_.adam(scalars, arrays, begin * simd::kMostLanes, std::min(end * simd::kMostLanes, size_));
    });
  }

 private:
  const simd::FunctionRoutines& routines_ = simd::function_routines();
  simd::AdamScalars constants_;
  int64_t size_, replicas_;
  int threads_;
};

}  // namespace

KernelPtr make_adam(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<AdamKernel>(request, *op_as<ir::AdamUpdate>(request)) : nullptr;
}

}  // namespace burnish::cpu
