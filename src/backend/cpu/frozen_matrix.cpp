#include "backend/cpu/frozen_matrix.h"

#include "backend/cpu/batched_gemm.h"
#include "backend/cpu/product.h"
#include "backend/threads.h"

namespace burnish::cpu {
namespace {

constexpr int64_t kLineFloats = 16;

// An odd number of cache lines, so that a column does not fall into a few cache sets.
int64_t widened_stride(int64_t columns) { return (ceil_div(columns, kLineFloats) | 1) * kLineFloats; }

// Each thread widens a part of the matrix into its cache, and multiplies by that. Beside the multiplications of many
// rows, widening costs next to nothing.
class TimesFrozenKernel final : public Kernel {
 public:
  TimesFrozenKernel(const KernelRequest& request, Bf16Unit unit)
      : matrix_(request, op_as<ir::TimesFrozen>(request)->format),
        x_(request.inputs[ir::TimesFrozen::kInput].layout),
        outputs_(request.outputs[0].shape[1]),
        part_steps_(round_up(ceil_div(x_.shape[1], ceil_div(x_.shape[1], kMostSteps)), 2 * kLineFloats)),
        gemm_(gemm_routines_for(unit, x_.shape[0], outputs_, x_.shape[1])) {
    const int threads = threads_for_product(request, (x_.shape[0] + 1) * outputs_ * x_.shape[1]);
    // Threads that share columns each widen them, so the rows are split only where columns run out.
    column_shares_ = static_cast<int>(std::clamp<int64_t>(outputs_ / (kPartOutputs / 2), 1, threads));
    while (threads % column_shares_ != 0 && threads % column_shares_ > threads / 8) --column_shares_;
    row_shares_ = threads / column_shares_;
  }

  std::string_view implementation() const override { return rounds_operands() ? "widened_bf16" : "widened"; }
  bool rounds_operands() const override { return gemm_.is_bf16; }
  size_t scratch_bytes() const override { return thread_floats() * column_shares_ * row_shares_ * sizeof(float); }

  void launch(const Arguments& arguments) const override {
    backend::parallel(column_shares_ * row_shares_, [&](int thread) {
      const simd::Range rows = share_of(x_.shape[0], gemm_.tile_rows, row_shares_, thread / column_shares_);
      const simd::Range columns = share_of(outputs_, gemm_.panel_width, column_shares_, thread % column_shares_);
      float* scratch = static_cast<float*>(arguments.scratch) + thread * thread_floats();
      const auto parts = static_cast<int>(ceil_div(columns.size(), kPartOutputs));
      for (int part = 0; part < parts && rows.size() > 0; ++part) {
        const simd::Range own = share_of(columns.size(), gemm_.panel_width, parts, part);
        multiply(arguments, rows, {columns.begin + own.begin, columns.begin + own.end}, scratch);
      }
    });
  }

 private:
  static constexpr int64_t kMostSteps = 1024, kPartOutputs = 192;

  static simd::Range share_of(int64_t length, int64_t unit, int shares, int share) {
    const int64_t units = ceil_div(length, unit);
    return {std::min(backend::share_begin(units, shares, share) * unit, length),
            std::min(backend::share_begin(units, shares, share + 1) * unit, length)};
  }

  int64_t thread_floats() const {
    return gemm_.scratch_floats + matrix_.part_floats(part_steps_, round_up(kPartOutputs, gemm_.panel_width));
  }

  void multiply(const Arguments& arguments, simd::Range rows, simd::Range columns, float* scratch) const {
    float* y = arguments.out() + columns.begin;
    for (int64_t step = 0; step < x_.shape[1]; step += part_steps_) {
      const simd::Range steps{step, std::min(step + part_steps_, x_.shape[1])};
      const FrozenMatrix::Part part = matrix_.widen(arguments, steps, columns, scratch + gemm_.scratch_floats);
      const simd::Gemm gemm{.m = x_.shape[0],
                            .n = columns.size(),
                            .depth = steps.size(),
                            .a_rows = {x_.strides[0]},
                            .c_rows = {outputs_},
                            .a_step = x_.strides[1],
                            .b_step = part.depth_step,
                            .b_column = part.output_step};
      const float* x = arguments.in(ir::TimesFrozen::kInput) + step * x_.strides[1];
      gemm_.multiply(gemm, {x, part.data, y, {.addend = step == 0 ? nullptr : y}}, rows, {0, gemm.n}, scratch);
    }
  }

  FrozenMatrix matrix_;
  Layout x_;
  int64_t outputs_, part_steps_;
  const simd::GemmRoutines& gemm_;
  int column_shares_, row_shares_;
};

}  // namespace

FrozenMatrix::FrozenMatrix(const KernelRequest& request, const ir::FrozenFormat& format)
    : format_(format),
      dtype_(request.inputs[ir::TimesFrozen::kElements].dtype),
      row_length_(request.inputs[ir::TimesFrozen::kElements].layout.shape[1]),
      scale_steps_(request.inputs[ir::TimesFrozen::kScales].layout.strides),
      zero_point_steps_(request.inputs[ir::TimesFrozen::kZeroPoints].layout.strides) {}

bool FrozenMatrix::is_readable(const KernelRequest& request, const ir::FrozenFormat& format) {
  using enum ir::TimesFrozen::Position;
  const auto is_readable_grid = [&](const Layout& grid) {
    return format.column_block > 1 || grid.shape[1] == 1 || grid.strides[1] == 0 || grid.strides[1] == 1;
  };
  return request.inputs[kElements].layout.is_dense() && is_readable_grid(request.inputs[kScales].layout) &&
         is_readable_grid(request.inputs[kZeroPoints].layout);
}

int64_t FrozenMatrix::part_floats(int64_t steps, int64_t outputs) const {
  if (dtype_ == DType::Float32) return 0;
  return format_.is_transposed ? outputs * widened_stride(steps) : steps * widened_stride(outputs);
}

FrozenMatrix::Part FrozenMatrix::widen(const Arguments& arguments, simd::Range steps, simd::Range outputs,
                                       float* scratch) const {
  using enum ir::TimesFrozen::Position;
  const simd::Range rows = format_.is_transposed ? outputs : steps, columns = format_.is_transposed ? steps : outputs;
  const auto part_at = [&](const float* data, int64_t stride) {
    return format_.is_transposed ? Part{data, 1, stride} : Part{data, stride, 1};
  };
  if (dtype_ == DType::Float32)
    return part_at(arguments.in(kElements) + rows.begin * row_length_ + columns.begin, row_length_);

  constexpr int64_t kRowsAhead = 8, kLineBytes = 64;
  const int64_t stride = widened_stride(columns.size());
  const auto bits = static_cast<int64_t>(format_.has_nibbles ? 4 : 8 * size_of(dtype_));
  const auto row_bytes = static_cast<int64_t>(row_length_ * size_of(dtype_));
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const uint8_t* bytes = arguments.in<uint8_t>(kElements) + row * row_bytes;
    for (int64_t at = columns.begin * bits / 8; row + kRowsAhead < rows.end && at < columns.end * bits / 8;
         at += kLineBytes)
      __builtin_prefetch(bytes + kRowsAhead * row_bytes + at);
    float* to = scratch + (row - rows.begin) * stride;
    if (is_float(dtype_)) {
      const auto widen_row = dtype_ == DType::Float16 ? routines_.float16 : routines_.bfloat16;
      widen_row(reinterpret_cast<const uint16_t*>(bytes) + columns.begin, columns.size(), to);
      continue;
    }
    const int64_t entry = row / format_.row_block;
    routines_.levels({.bytes = bytes,
                      .is_signed = kind_of(dtype_) == Kind::Signed,
                      .has_nibbles = format_.has_nibbles,
                      .scales = arguments.in(kScales) + entry * scale_steps_[0],
                      .zero_points = arguments.in(kZeroPoints) + entry * zero_point_steps_[0],
                      .scale_step = scale_steps_[1],
                      .zero_point_step = zero_point_steps_[1],
                      .block = format_.column_block,
                      .begin = columns.begin,
                      .end = columns.end},
                     to);
  }
  return part_at(scratch, stride);
}

KernelPtr make_times_frozen(const KernelRequest& request, Bf16Unit unit) {
  if (!FrozenMatrix::is_readable(request, op_as<ir::TimesFrozen>(request)->format)) return nullptr;
  return std::make_unique<TimesFrozenKernel>(request, unit);
}

}  // namespace burnish::cpu
