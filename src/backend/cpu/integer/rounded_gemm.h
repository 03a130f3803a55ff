#pragma once

#include <functional>

#include "backend/cpu/frozen_matrix.h"
#include "backend/cpu/simd/levels.h"

namespace burnish::cpu {

/// Float32 products with a constant matrix, computed in 8 bits. Both operands are rounded with a scale for each block
/// of the sum, so a language model's few large channels cost the others little. The matrix is rounded once.
class RoundedGemm {
 public:
  /// Gives some steps of some outputs, for which it may use `scratch`.
  using Reader = std::function<FrozenMatrix::Part(simd::Range steps, simd::Range outputs, float* scratch)>;

  /// A reader is asked for so many of each at most, and its scratch has room for twice that.
  static constexpr int64_t kPartSide = 256;

  /// Smaller products gain nothing.
  static bool suits(int64_t depth, int64_t outputs) { return std::min(depth, outputs) >= simd::kScaledBlock; }

  /// Of the constant matrix that is a request's first three operands, or its transpose. Null if it does not suit.
  static std::shared_ptr<const RoundedGemm> of(const KernelRequest& request, const ir::FrozenFormat& format);

  RoundedGemm(const simd::IntegerUnit& unit, int64_t depth, int64_t outputs, const Reader& read, int threads);

  /// Rows of x and y, from the first step and the first output that are asked for.
  struct Operands {
    const float* x;
    int64_t x_step;
    float* y;
    int64_t y_step, rows;
    simd::Finish finish;
  };

  /// The steps begin at a multiple of kScaledBlock and the outputs at one of kWidestIntegerPanel. The scratch is
  /// kGemmScratch floats.
  void multiply(const Operands& operands, simd::Range steps, simd::Range outputs, float* scratch) const;

 private:
  int64_t block_bytes() const { return unit_.panel_width() * (simd::kScaledBlock + 2 * int64_t{sizeof(float)}); }
  int8_t* block_at(int64_t step, int64_t output) const;
  void round_block(const FrozenMatrix::Part& part, int64_t steps, int64_t outputs, int8_t* block) const;

  const simd::IntegerUnit& unit_;
  int64_t blocks_;
  std::shared_ptr<void> panels_;
};

}  // namespace burnish::cpu
