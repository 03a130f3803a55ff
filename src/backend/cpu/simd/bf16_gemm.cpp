// The product of gemm.h with its operands rounded to bfloat16 as they are packed. Sums and results stay in float32.
#include "backend/cpu/simd/gemm.h"

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/bf16_gemm.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/bf16_packing-inl.h"
#include "backend/cpu/simd/neon_bf16_unit.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

// A strip of A stays in the first-level cache while a block of B, 512 KB, streams past from the second.
constexpr int64_t kBlockPairs = kBlockLength / 2 * kBlockLength;
constexpr int64_t kScratch = kBlockPairs + kSide * kStripStride;

// A pair is the size of a float.
int64_t panel_floats(int64_t steps) { return padded_pairs(steps) * kSide; }

// Calls body(part) on nearly equal parts of a range, or once if it is empty. Each begins a multiple of 32 into it.
template <class Body>
HWY_INLINE void for_each_block(Range range, const Body& body) {
  if (range.size() <= kBlockLength) return body(range);
  const int64_t length = round_up(ceil_div(range.size(), ceil_div(range.size(), kBlockLength)), kSide);
  for (int64_t begin = range.begin; begin < range.end; begin += length) {
    body(Range{begin, std::min(begin + length, range.end)});
  }
}

template <class Unit>
void pack_block(const Gemm& gemm, const float* b, Range columns, Range block, Pair* panels, int64_t panel_stride) {
  Axis lines;
  Axis steps;
  lines.set_lines({gemm.b_column}, columns);
  steps.set_steps(gemm.b_segments, gemm.depth, gemm.b_step, block);
  pack_panels<Unit>(b, lines, steps, panels, panel_stride);
}

template <class Unit>
void pack(const Gemm& gemm, const float* b, Range all_columns, float* packed) {
  const int64_t length = gemm.segments * gemm.depth;
  const int64_t stride = panel_floats(length);
  for_each_block(all_columns, [&](Range columns) {
    Pair* panels = reinterpret_cast<Pair*>(packed) + (columns.begin - all_columns.begin) / kSide * stride;
    for_each_block({0, length}, [&](Range block) {
      pack_block<Unit>(gemm, b, columns, block, panels + panel_floats(block.begin), stride);
    });
  });
}

// Where a tile's sums go. Its pointers are to the tile's first column.
struct Destination {
  const int64_t* rows;
  float* c;
  Finish finish;
};

// A tile's rows are too many streams for the processor to foresee, and writing them can take longer than the product.
HWY_INLINE void prefetch_tile(const TileProduct& tile, const Destination& to) {
  const float* addend = to.finish.addend != to.c ? to.finish.addend : nullptr;
  for (const float* matrix : {static_cast<const float*>(to.c), addend, to.finish.gate}) {
    for (int64_t r = 0; matrix != nullptr && r < tile.rows; ++r) {
      __builtin_prefetch(matrix + to.rows[r], 0, 2);
      __builtin_prefetch(matrix + to.rows[r] + kSide / 2, 0, 2);
    }
  }
}

HWY_NOINLINE void finish_ragged(const TileProduct& tile, const Destination& to) {
  const Bounds bounds = bounds_of(to.finish);
  for (int64_t r = 0; r < tile.rows; ++r) {
    const int64_t row = to.rows[r];
    for_each_vector(0, tile.columns, [&](int64_t j, auto access) BURNISH_INLINE {
      access.store(finished(load(tile.sums + r * kSide + j), to.finish, bounds, row + j, j, access), to.c + row + j);
    });
  }
}

// `to` is a copy, so that its fields stay in registers across the stores.
HWY_NOINLINE void finish_tile(const TileProduct& tile, Destination to) {
  if (tile.columns < kSide) return finish_ragged(tile, to);
  constexpr int kVectors = kSide / kLanes;
  const Finish& finish = to.finish;
  const Bounds bounds = bounds_of(finish);
  const float* sums = tile.sums;
  for (const int64_t* end = to.rows + tile.rows; to.rows != end; ++to.rows, sums += kSide) {
    const int64_t row = *to.rows;
    V values[kVectors];
    const auto each = [&](const auto& body) BURNISH_INLINE {
      unrolled<kVectors>([&](int v) BURNISH_INLINE { body(values[v], v * kLanes); });
    };
    each([&](V& x, int64_t j) BURNISH_INLINE { x = load(sums + j); });
    if (finish.bias != nullptr) each([&](V& x, int64_t j) BURNISH_INLINE { x = x + load(finish.bias + j); });
    if (finish.addend != nullptr) each([&](V& x, int64_t j) BURNISH_INLINE { x = x + load(finish.addend + row + j); });
    if (finish.clamps) {
      each([&](V& x, int64_t) BURNISH_INLINE { x = bounds.clamp(x); });
    } else if (finish.gate != nullptr) {
      each([&](V& x, int64_t j) BURNISH_INLINE { x = bounds.gate(x, load(finish.gate + row + j)); });
    }
    each([&](V& x, int64_t j) BURNISH_INLINE { store(x, to.c + row + j); });
  }
}

// Packed columns of B, over one block of the sum.
struct Block {
  Range columns, steps;
  const Pair* panels;
  int64_t panel_stride;
  Finish finish;
};

template <class Unit>
void multiply_block(const Unit& unit, const Gemm& gemm, const GemmOperands& operands, const Block& block, Range rows,
                    Pair* strip) {
  Axis lines;
  Axis steps;
  steps.set_steps(gemm.a_segments, gemm.depth, gemm.a_step, block.steps);
  alignas(64) float sums[kSide * kSide];
  int64_t c_rows[kSide];
  for (int64_t row = rows.begin; row < rows.end; row += kSide) {
    lines.set_lines(gemm.a_rows, {row, std::min(row + kSide, rows.end)});
    for (int64_t r = 0; r < lines.count; ++r) c_rows[r] = gemm.c_rows[row + r];
    pack_strip<Unit>(operands.a, lines, steps, strip);
    TileProduct tile{strip, block.panels, lines.count, 0, ceil_div(steps.count, 2), sums};
    for (int64_t column = block.columns.begin; column < block.columns.end; column += kSide) {
      tile.columns = std::min(kSide, block.columns.end - column);
      const Destination to{c_rows, operands.c + column, block.finish.from(column, column)};
      prefetch_tile(tile, to);
      unit.multiply(tile);
      finish_tile(tile, to);
      tile.b += block.panel_stride;
    }
  }
}

template <class Unit>
void multiply(const Gemm& gemm, const GemmOperands& operands, Range rows, Range all_columns, float* scratch) {
  if (rows.size() <= 0 || all_columns.size() <= 0) return;
  const Unit unit;
  auto* const pairs = reinterpret_cast<Pair*>(scratch);
  const int64_t length = gemm.segments * gemm.depth;
  for_each_block(all_columns, [&](Range columns) {
    for_each_block({0, length}, [&](Range steps) {
      Block block{columns, steps, pairs, panel_floats(operands.is_packed ? length : steps.size()),
                  operands.finish.for_part(operands.c, steps.begin == 0, steps.end == length)};
      if (operands.is_packed) {
        block.panels = reinterpret_cast<const Pair*>(operands.b) + columns.begin / kSide * block.panel_stride +
                       panel_floats(steps.begin);
      } else {
        pack_block<Unit>(gemm, operands.b, columns, steps, pairs, block.panel_stride);
      }
      multiply_block(unit, gemm, operands, block, rows, pairs + kBlockPairs);
    });
  });
}

template <class Unit>
constexpr GemmRoutines kRoutines{true, kSide / 2, kSide, kScratch, panel_floats, multiply<Unit>, pack<Unit>};

}  // namespace

const GemmRoutines& bf16_gemm_routines([[maybe_unused]] Bf16Unit unit) {
#if HWY_TARGET == HWY_AVX3
  if (unit == Bf16Unit::Amx) return kRoutines<AmxUnit>;
  if (unit == Bf16Unit::Avx512) return kRoutines<Avx512Unit>;
#elif defined(__aarch64__)
  if (unit == Bf16Unit::Neon) return kRoutines<NeonBf16Unit>;
#endif
  return kRoutines<EmulatedUnit>;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(bf16_gemm_routines);
const GemmRoutines& bf16_gemm_routines(Bf16Unit unit) { return HWY_DYNAMIC_DISPATCH(bf16_gemm_routines)(unit); }

}  // namespace burnish::cpu::simd
#endif
