#include "backend/cpu/batched_gemm.h"
#include "backend/cpu/packed_weights.h"
#include "backend/cpu/product.h"
#include "backend/weights_held_once.h"

namespace burnish::cpu {
namespace {

Layout batch_of(Layout layout) {
  layout.shape.resize(layout.shape.size() - 2);
  layout.strides.resize(layout.shape.size());
  return layout;
}

BatchedGemm gemm_for(const KernelRequest& request, Bf16Unit unit) {
  const Layout& a = request.inputs[0].layout;
  const Layout& b = request.inputs[1].layout;
  const Layout c = Layout::dense(request.outputs[0].shape);
  const size_t row = a.shape.size() - 2;
  const simd::Gemm gemm{.m = a.shape[row],
                        .n = b.shape.back(),
                        .depth = a.shape.back(),
                        .a_rows = {a.strides[row]},
                        .c_rows = {b.shape.back()},
                        .a_step = a.strides.back(),
                        .b_step = b.strides[row],
                        .b_column = b.strides.back()};
  // One row is bound by reading B, not by multiplying.
  const int64_t work = request.outputs[0].size() / gemm.m * std::max<int64_t>(gemm.m, 2) * gemm.depth;
  return {gemm_routines_for(unit, gemm.m, gemm.n, gemm.depth),
          gemm,
          {},
          {batch_of(a), batch_of(b), batch_of(c), Layout().broadcast(batch_of(c).shape)},
          threads_for_product(request, work)};
}

class MatMulKernel final : public ProductKernel {
 public:
  MatMulKernel(const KernelRequest& request, Bf16Unit unit) : ProductKernel(request), gemm_(gemm_for(request, unit)) {
    const OperandSpec& b = request.inputs[1];
    if (!b.constant || element_count(batch_of(b.layout).shape) != 1) return;
    // So many rows pay for packing as they go, which spares a large model a second copy of its weights.
    constexpr int64_t kManyRows = 384, kLargeWeights = 1 << 16;
    const bool spares = request.outputs[0].shape.end()[-2] >= kManyRows || backend::WeightsHeldOnce::applies();
    if (!rounds_operands() && spares && b.type().size() >= kLargeWeights) return;
    packed_ = packed_weights_if_room(b, packed_format(gemm_.routines()), gemm_.packed_floats(),
                                     [&](const float* source, float* packed) { gemm_.pack(source, packed); });
  }

  std::string_view implementation() const override { return rounds_operands() ? "gemm_bf16" : "gemm"; }
  bool rounds_operands() const override { return gemm_.routines().is_bf16; }
  size_t scratch_bytes() const override { return gemm_.scratch_bytes(); }

  void launch(const Arguments& arguments) const override {
    gemm_.run({arguments.in(0), packed_ ? packed_.get() : arguments.in(1), arguments.out(), finish_for(arguments),
               packed_ != nullptr},
              arguments.scratch);
  }

 private:
  BatchedGemm gemm_;
  PackedWeights packed_;
};

}  // namespace

KernelPtr make_matmul(const KernelRequest& request, Bf16Unit unit) {
  return all_dense(request, 2) ? std::make_unique<MatMulKernel>(request, unit) : nullptr;
}

}  // namespace burnish::cpu
