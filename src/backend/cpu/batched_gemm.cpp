#include "backend/cpu/batched_gemm.h"

#include <algorithm>

#include "backend/threads.h"

namespace burnish::cpu {
namespace {

// An evenly spaced table becomes a stride, with its first entry moved into the operand's own offset.
void adopt(Axes& table, simd::Offsets& offsets, Layout& operand) {
  if (table.empty()) return;
  const int64_t stride = table.size() > 1 ? table[1] - table[0] : 0;
  if (std::ranges::adjacent_find(table, [&](int64_t a, int64_t b) { return b - a != stride; }) != table.end()) {
    offsets.table = table.data();
    return;
  }
  offsets.stride = stride;
  operand.offset += table[0];
  table = Axes();
}

}  // namespace

const simd::GemmRoutines& gemm_routines_for(Bf16Unit unit, int64_t m, int64_t n, int64_t depth) {
  constexpr int64_t kShortestSide = 16;
  const bool rounds = unit != Bf16Unit::None && std::min({m, n, depth}) >= kShortestSide;
  return rounds ? simd::bf16_gemm_routines(unit) : simd::gemm_routines();
}

std::string packed_format(const simd::GemmRoutines& routines) {
  return (routines.is_bf16 ? "bf16 panels" : "panels") + std::to_string(routines.panel_width);
}

BatchedGemm::BatchedGemm(const simd::GemmRoutines& routines, const simd::Gemm& gemm, Tables tables, Batch batch,
                         int threads)
    : routines_(&routines),
      gemm_(gemm),
      batch_(std::move(batch)),
      count_(element_count(batch_.a.shape)),
      threads_(threads) {
  adopt(tables.a_rows, gemm_.a_rows, batch_.a);
  adopt(tables.a_segments, gemm_.a_segments, batch_.a);
  adopt(tables.b_segments, gemm_.b_segments, batch_.b);
  adopt(tables.c_rows, gemm_.c_rows, batch_.c);
  tables_ = std::make_unique<const Tables>(std::move(tables));  // moving a vector keeps its elements in place
  const auto continues = [&](const simd::Offsets& segments, int64_t step) {
    return segments.table == nullptr && segments.stride == gemm_.depth * step;
  };
  if (gemm_.segments > 1 && continues(gemm_.a_segments, gemm_.a_step) && continues(gemm_.b_segments, gemm_.b_step)) {
    gemm_.depth *= gemm_.segments;
    gemm_.segments = 1;
  }
  // Threads that split the rows each read all of B, and those that split the columns all of A. Rows are a little better
  // than that suggests, since the kernels before and after split by rows too, and so find their data in their own
  // cache.
  const int64_t panels = ceil_div(gemm_.n, routines_->panel_width);
  const bool is_even = panels % threads == 0 || panels >= 8 * threads || gemm_.m < routines.tile_rows * threads;
  splits_columns_ = count_ < threads && is_even && gemm_.n > gemm_.m &&
                    gemm_.n * gemm_.depth * gemm_.segments > gemm_.m * (gemm_.n + gemm_.depth) / 2;
}

void BatchedGemm::pack(const float* b, float* packed) const {
  const int64_t width = routines_->panel_width;
  const int64_t panels = ceil_div(gemm_.n, width);
  backend::parallel_ranges(threads_, count_ * panels, [&](int64_t begin, int64_t end, int) {
    constexpr int64_t kPanelsAtOnce = 8;
    while (begin < end) {
      const int64_t first = begin % panels;
      const int64_t taken = std::min({kPanelsAtOnce, end - begin, panels - first});
      routines_->pack(gemm_, b + batch_.b.locate(begin / panels),
                      {first * width, std::min((first + taken) * width, gemm_.n)}, packed + begin * panel_floats());
      begin += taken;
    }
  });
}

simd::GemmOperands BatchedGemm::member(const simd::GemmOperands& operands, int64_t index) const {
  const int64_t c = batch_.c.locate(index);
  const int64_t b = operands.is_packed ? index * packed_member_floats() : batch_.b.locate(index);
  return {operands.a + batch_.a.locate(index), operands.b + b, operands.c + c,
          operands.finish.from(c, batch_.bias.locate(index)), operands.is_packed};
}

void BatchedGemm::run(const simd::GemmOperands& operands, void* scratch) const {
  const int64_t unit = splits_columns_ ? routines_->panel_width : routines_->tile_rows;
  const int64_t length = splits_columns_ ? gemm_.n : gemm_.m;
  const int64_t units = ceil_div(length, unit);
  backend::parallel_ranges(threads_, count_ * units, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t index = begin / units; index * units < end; ++index) {
      const simd::Range share{std::max<int64_t>(begin - index * units, 0) * unit,
                              std::min((end - index * units) * unit, length)};
      routines_->multiply(gemm_, member(operands, index), splits_columns_ ? simd::Range{0, gemm_.m} : share,
                          splits_columns_ ? share : simd::Range{0, gemm_.n},
                          static_cast<float*>(scratch) + thread * routines_->scratch_floats);
    }
  });
}

}  // namespace burnish::cpu
