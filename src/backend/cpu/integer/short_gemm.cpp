#include "backend/cpu/integer/short_gemm.h"

#include <algorithm>
#include <array>

#include "core/memory.h"

namespace burnish::cpu {

ShortGemm::ShortGemm(const simd::ShortRoutines& routines, const ByteMatrix& weights, int64_t step)
    : routines_(routines),
      run_(ceil_div(weights.segment, step)),
      segment_(run_ * step),
      depth_(std::ssize(weights.rows) / weights.segment * segment_),
      panels_(allocate_bytes(round_up(weights.columns, routines.width) * depth_ * sizeof(int16_t))),
      column_sums_(round_up(weights.columns, routines.width)) {
  auto* const panels = static_cast<int16_t*>(panels_.get());
  const int64_t width = routines.width;
  std::fill_n(panels, std::ssize(column_sums_) * depth_, 0);
  for (int64_t j = 0; j < weights.columns; ++j) {
    int16_t* column = panels + j / width * width * depth_ + j % width * 2;
    const int zero_point = weights.zero_point(j);
    for (int64_t first = 0, k = 0; first < depth_; first += segment_) {
      for (int64_t place = first; place < first + weights.segment; ++place, ++k) {
        const int weight = weights.weight(k, j) - zero_point;
        column[place / 2 * 2 * width + place % 2] = static_cast<int16_t>(weight);
        column_sums_[j] += weight;
      }
    }
  }
}

void ShortGemm::multiply(const LevelMatrix& a, simd::Range rows, simd::Range columns, const IntegerResult& result,
                         int64_t first_column) const {
  const simd::LevelRoutines& levels = simd::level_routines();
  const int64_t width = routines_.width;
  // Short rows are taken in longer strips, which spreads the cost of the calls.
  const int64_t height = simd::kStripRows * (depth_ <= kMostDepth / 8 ? 2 : 1);
  alignas(kAlignment) std::array<int16_t, simd::kStripRows * kMostDepth> strip;
  alignas(kAlignment) std::array<int32_t, 2 * simd::kStripRows * simd::kWidestIntegerPanel> sums;
  for (int64_t row = rows.begin; row < rows.end; row += height) {
    const int64_t count = std::min(height, rows.end - row);
    if (a.rows.table == nullptr && a.rows.stride == depth_ && segment_ == depth_) {
      routines_.widen(a.levels + a.rows[row] + a.steps[0], count * depth_, strip.data());
    } else {
      int16_t* to = strip.data();
      for (int64_t r = row; r < row + count; ++r) {
        for (int64_t step = 0; step < std::ssize(a.steps); step += run_, to += segment_)
          routines_.widen(a.levels + a.rows[r] + a.steps[step], segment_, to);
      }
    }
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      const int64_t end = std::min(column + width, columns.end);
      routines_.multiply_strip({strip.data(), count, depth_,
                                static_cast<const int16_t*>(panels_.get()) + column * depth_, end - column,
                                &column_sums_[column], a.zero_point, sums.data()});
      result.write(levels, sums.data(), width, {row, row + count}, {first_column + column, first_column + end});
    }
  }
}

}  // namespace burnish::cpu
