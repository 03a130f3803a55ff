#include <array>

#include "backend/cpu/packed_weights.h"
#include "backend/cpu/product.h"
#include "backend/cpu/simd/block_products.h"
#include "backend/cpu/simd/gemm.h"
#include "backend/threads.h"
#include "core/errors.h"
#include "ops/block_quantization.h"

namespace burnish::cpu {
namespace {

using simd::kBlockPanel;

// A few rows each read the levels themselves. More share a dequantised panel, which never leaves the cache.
class TimesBlocksKernel final : public Kernel {
 public:
  explicit TimesBlocksKernel(const KernelRequest& request)
      : rows_(request.outputs[0].shape[0]),
        outputs_(request.outputs[0].shape[1]),
        depth_(request.inputs[0].layout.shape[1]),
        threads_(threads_for_product(request, (rows_ + 1) * outputs_ * depth_)) {
    const ir::BlockFormat& format = op_as<ir::TimesBlocks>(request)->format;
    const auto* scales = static_cast<const float*>(request.inputs[2].constant.get());
    const auto* zero_points = static_cast<const float*>(request.inputs[3].constant.get());
    if (!request.inputs[1].constant || scales == nullptr || zero_points == nullptr)
      fail("a product with packed weights needs them as constants");
    panels_ = {format.bits,    format.block,    format.blocks(), !request.inputs[3].layout.is_uniform(),
               zero_points[0], format.may_round};
    // A packing keeps only the levels alive, so the rest are known by their contents.
    const auto hash_of = [&](const float* numbers, int64_t count) {
      return std::hash<std::string_view>()({reinterpret_cast<const char*>(numbers), count * sizeof(float)});
    };
    const int64_t count = outputs_ * panels_.blocks;
    const std::string name = fmt::format("{}x{} {} {}", format.bits, format.block, hash_of(scales, count),
                                         hash_of(zero_points, panels_.has_zero_points ? count : 1));
    packed_ = packed_dense_weights(request.inputs[1], name, panel_count() * panels_.panel_floats(),
                                   [&](const float* levels, float* packed) {
                                     pack(reinterpret_cast<const std::byte*>(levels), scales, zero_points, packed);
                                   });
  }

  std::string_view implementation() const override { return "packed_levels"; }
  size_t scratch_bytes() const override { return threads_ * thread_floats() * sizeof(float); }

  void launch(const Arguments& arguments) const override {
    backend::parallel_ranges(threads_, panel_count(), [&](int64_t begin, int64_t end, int thread) {
      float* scratch = static_cast<float*>(arguments.scratch) + thread * thread_floats();
      has_few_rows() ? by_rows(arguments, {begin, end}, scratch) : by_panels(arguments, {begin, end}, scratch);
    });
  }

 private:
  bool has_few_rows() const { return rows_ <= 2; }
  int64_t panel_count() const { return ceil_div(outputs_, kBlockPanel); }
  int64_t columns_in(int64_t panel) const { return std::min(kBlockPanel, outputs_ - panel * kBlockPanel); }
  const float* panel_at(int64_t panel) const { return packed_.get() + panel * panels_.panel_floats(); }

  int64_t thread_floats() const {
    return has_few_rows() ? round_up(rows_ * panels_.prepared_floats(), kBlockPanel)
                          : simd::kGemmScratch + panels_.blocks * panels_.block * kBlockPanel;
  }

  void pack(const std::byte* levels, const float* scales, const float* zero_points, float* packed) const {
    const int64_t words = panels_.block / panels_.levels_in_word();
    backend::parallel_ranges(threads_, panel_count(), [&](int64_t begin, int64_t end, int) {
      std::fill(packed + begin * panels_.panel_floats(), packed + end * panels_.panel_floats(), 0.0F);
      for (int64_t output = begin * kBlockPanel; output < std::min(end * kBlockPanel, outputs_); ++output) {
        float* to = packed + output / kBlockPanel * panels_.panel_floats() + output % kBlockPanel;
        for (int64_t block = output * panels_.blocks; block < (output + 1) * panels_.blocks; ++block) {
          to[0] = scales[block];
          if (panels_.has_zero_points) to[kBlockPanel] = zero_points[block];
          to += panels_.header_rows() * kBlockPanel;
          for (int64_t word = block * words; word < (block + 1) * words; ++word, to += kBlockPanel)
            std::memcpy(to, levels + word * sizeof(float), sizeof(float));
        }
      }
    });
  }

  void by_rows(const Arguments& arguments, simd::Range share, float* prepared) const {
    for (int64_t row = 0; row < rows_; ++row)
      routines_.prepare(panels_, arguments.in(0) + row * depth_, depth_, prepared + row * panels_.prepared_floats());
    std::array<float, kBlockPanel> sums;
    for (int64_t panel = share.begin; panel < share.end; ++panel) {
      for (int64_t row = 0; row < rows_; ++row) {
        routines_.multiply_row(panels_, panel_at(panel), prepared + row * panels_.prepared_floats(), sums.data());
        std::copy_n(sums.data(), columns_in(panel), arguments.out() + row * outputs_ + panel * kBlockPanel);
      }
    }
  }

  void by_panels(const Arguments& arguments, simd::Range share, float* scratch) const {
    float* weights = scratch + simd::kGemmScratch;
    for (int64_t panel = share.begin; panel < share.end; ++panel) {
      routines_.dequantize(panels_, panel_at(panel), weights);
      const simd::Gemm gemm{.m = rows_,
                            .n = columns_in(panel),
                            .depth = depth_,
                            .a_rows = {depth_},
                            .c_rows = {outputs_},
                            .b_step = kBlockPanel};
      simd::gemm_routines().multiply(gemm, {arguments.in(0), weights, arguments.out() + panel * kBlockPanel, {}},
                                     {0, rows_}, {0, gemm.n}, scratch);
    }
  }

  int64_t rows_, outputs_, depth_;
  int threads_;
  const simd::BlockRoutines& routines_ = simd::block_routines();
  simd::BlockPanels panels_;
  PackedWeights packed_;
};

}  // namespace

KernelPtr make_times_blocks(const KernelRequest& request) {
  const auto is_readable = [&](const OperandSpec& input) {
    return input.layout.is_dense() || (&input == &request.inputs[3] && input.layout.is_uniform());
  };
  return std::ranges::all_of(request.inputs, is_readable) ? std::make_unique<TimesBlocksKernel>(request) : nullptr;
}

}  // namespace burnish::cpu
