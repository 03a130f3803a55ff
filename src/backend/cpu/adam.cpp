#include "ops/adam.h"

#include <array>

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
        replicas_(std::ssize(request.inputs) - ir::AdamUpdate::kFirstGradient - (op.has_row_states ? 1 : 0)),
        zero_row_(op.has_row_states ? request.outputs[0].shape[1] : 0),
        threads_(threads_for(request, 2 * size_)) {}

  std::string_view implementation() const override { return zero_row_.empty() ? "highway" : "rows"; }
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
    if (!zero_row_.empty()) return by_rows(scalars, arrays, arguments.in<RowState>(kFirstGradient + replicas_));
    backend::parallel_ranges(threads_, ceil_div(size_, simd::kMostLanes), [&](int64_t begin, int64_t end, int) {
      routines_.adam(scalars, arrays, begin * simd::kMostLanes, std::min(end * simd::kMostLanes, size_));
    });
  }

 private:
  using RowState = ir::AdamUpdate::RowState;

  // Threads take turns, since a table's common words lie together.
  void by_rows(const simd::AdamScalars& scalars, const simd::AdamArrays& arrays, const RowState* states) const {
    constexpr int64_t kRowsInTurn = 64;
    const int64_t rows = size_ / std::ssize(zero_row_);
    backend::parallel(threads_, [&](int thread) {
      for (int64_t first = thread * kRowsInTurn; first < rows; first += threads_ * kRowsInTurn) {
        for (int64_t row = first; row < std::min(first + kRowsInTurn, rows); ++row)
          update_row(scalars, arrays, states[row], row * std::ssize(zero_row_));
      }
    });
  }

  void update_row(const simd::AdamScalars& scalars, const simd::AdamArrays& arrays, RowState state,
                  int64_t begin) const {
    const auto width = std::ssize(zero_row_);
    if (state == RowState::Touched) return routines_.adam(scalars, arrays, begin, begin + width);
    if (state == RowState::AtRest && std::equal(arrays.before, arrays.before + 3, arrays.after)) {
      float* weights = arrays.after[0] + begin;
      const float retention = scalars.retention;
      for (int64_t i = 0; retention != 1 && i < width; ++i) weights[i] *= retention;
      return;
    }
    const std::array before{arrays.before[0] + begin, arrays.before[1] + begin, arrays.before[2] + begin};
    const std::array after{arrays.after[0] + begin, arrays.after[1] + begin, arrays.after[2] + begin};
    const float* zeros = zero_row_.data();
    routines_.adam(scalars, {before.data(), after.data(), &zeros, 1}, 0, width);
  }

  const simd::FunctionRoutines& routines_ = simd::function_routines();
  simd::AdamScalars constants_;
  int64_t size_, replicas_;
  std::vector<float> zero_row_;  // empty unless rows have states
  int threads_;
};

}  // namespace

KernelPtr make_adam(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<AdamKernel>(request, *op_as<ir::AdamUpdate>(request)) : nullptr;
}

}  // namespace burnish::cpu
