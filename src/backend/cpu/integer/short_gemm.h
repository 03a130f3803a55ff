#pragma once

#include <memory>

#include "backend/cpu/integer/integer_operands.h"
#include "backend/cpu/simd/short_products.h"

namespace burnish::cpu {

/// The product of IntegerGemm with both operands widened to 16 bits, for weights that would saturate too often.
class ShortGemm {
 public:
  /// The most terms, with each segment rounded up to whole steps.
  static constexpr int64_t kMostDepth = 1024;

  ShortGemm(const simd::ShortRoutines& routines, const ByteMatrix& weights, int64_t step);
  void multiply(const LevelMatrix& a, simd::Range rows, simd::Range columns, const IntegerResult& result,
                int64_t first_column) const;

 private:
  const simd::ShortRoutines& routines_;
  int64_t run_, segment_, depth_;  // the steps of a segment, its terms with their padding, and all terms
  std::shared_ptr<void> panels_;
  std::vector<int32_t> column_sums_;
};

}  // namespace burnish::cpu
