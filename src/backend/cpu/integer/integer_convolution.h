#pragma once

#include "backend/cpu/integer/integer_gemm.h"
#include "backend/cpu/integer/padded_levels.h"
#include "backend/cpu/product.h"
#include "core/memory.h"
#include "ops/levels.h"

namespace burnish::cpu {

/// The filters as a matrix, with a row for each tap and input channel of a group.
class FilterBytes {
 public:
  using enum ir::IntegerConvolution::Position;

  explicit FilterBytes(const KernelRequest& request) : request_(request) {
    Layout terms = request.inputs[kWeights].layout;
    terms.shape.back() = 1;
    rows_ = offsets_in(terms);
    const OperandSpec& given = request.inputs[kWeightZeroPoints];
    for (const int64_t at : offsets_in(given.layout))
      zero_points_.push_back(static_cast<const float*>(given.constant.get())[at]);
  }

  ByteMatrix columns(int64_t first, int64_t count, int64_t segment) const {
    const OperandSpec& filters = request_.inputs[kWeights];
    const int64_t step = filters.layout.strides.back();
    return {static_cast<const uint8_t*>(filters.constant.get()) + first * step,
            filters.dtype == DType::Int8,
            rows_,
            count,
            step,
            &zero_points_[first],
            segment};
  }

 private:
  const KernelRequest& request_;
  Axes rows_;
  std::vector<float> zero_points_;
};

/// What the algorithms for an IntegerConvolution share.
class IntegerConvolutionKernel : public Kernel {
 public:
  using enum ir::IntegerConvolution::Position;

  size_t scratch_bytes() const override {
    return source_.scratch_bytes() + round_up(2 * channels_ * sizeof(float), kAlignment);
  }
  bool rounds_operands() const final { return rounding_.has_value(); }

 protected:
  IntegerConvolutionKernel(const KernelRequest& request, const ir::IntegerConvolution& op, const ir::Window& window,
                           bool reads_beyond)
      : channels_(op.geometry.y.back()),
        threads_(
            threads_for_product(request, element_count(op.geometry.y) * (element_count(op.geometry.w) / channels_))),
        source_(request.inputs[kLevels].layout, window, reads_beyond, threads_),
        scale_step_(request.inputs[kScales].layout.strides[0]),
        bias_step_(request.inputs[kBias].layout.strides[0]) {
    if (op.range) rounding_ = {op.range->zero_point, op.range->low, op.range->high};
  }

  static int zero_point_in(const Arguments& arguments) { return static_cast<int>(*arguments.in(kZeroPoint)); }

  IntegerResult result_in(const Arguments& arguments) const {
    auto* spare = reinterpret_cast<float*>(static_cast<std::byte*>(arguments.scratch) + source_.scratch_bytes());
    const auto dense = [&](const float* vector, int64_t step, float* copy) -> const float* {
      for (int64_t i = 0; step != 1 && i < channels_; ++i) copy[i] = vector[i * step];
      return step == 1 ? vector : copy;
    };
    return {arguments.outputs[0], channels_, dense(arguments.in(kScales), scale_step_, spare),
            dense(arguments.in(kBias), bias_step_, spare + channels_), rounding_};
  }

  int64_t channels_;
  int threads_;
  PaddedLevels source_;
  int64_t scale_step_, bias_step_;
  std::optional<simd::LevelRounding> rounding_;
};

/// Null for a convolution that it does not suit.
KernelPtr make_integer_winograd(const KernelRequest& request, const ir::IntegerConvolution& op);

}  // namespace burnish::cpu
