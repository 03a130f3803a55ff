#include "backend/cpu/simd/gemm.h"

#include <algorithm>
#include <cstring>

#include "core/shape.h"

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/gemm.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/neon_tile.h"
#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

// A tile's sums, one row of B and one element of A fill the registers.
constexpr int kTileVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr int64_t kPanel = kTileVectors * kLanes;

// Six rows of A stay in the first-level cache while a packed block of B streams past from the second.
constexpr int64_t kBlockDepth = 512;
constexpr int64_t kBlockFloats = 56 * 1024;
constexpr int64_t kPackedRows = 8 * kTileRows;
static_assert(kBlockFloats + kPackedRows * kBlockDepth <= kGemmScratch);

#ifdef __aarch64__
int64_t block_floats() { return neon::block_floats(kBlockDepth * kPanel, kBlockFloats); }
#else
constexpr int64_t block_floats() { return kBlockFloats; }
#endif

// Whole segments, or part of one.
struct Block {
  int64_t segment, segments, step, steps;
  int64_t depth() const { return segments * steps; }
};

// A row of tiles: up to six rows of C, over one block of the sum.
struct Strip {
  const float* a[kTileRows];
  int64_t c_rows[kTileRows];
  Offsets a_segments;
  Block block;
  int64_t a_step;
  const float* b;
  int64_t b_step, b_panel;

  // The next strip's rows of A, where they lie together. Each tile fetches this many cache lines of them.
  const float* next_a;
  int64_t next_lines;

  // This strip's share of the next product's B. Each segment of a tile fetches this many cache lines of it.
  const float* next_b = nullptr;
  int64_t next_b_lines = 0;

  int64_t columns;
  float* c;

  // Its addend is C itself after the first block, and it has bounds only on the last.
  Finish finish;
};

HWY_NOINLINE void finish_ragged(const Strip& strip, const float* sums, int64_t rows, int64_t column) {
  const Bounds bounds = bounds_of(strip.finish);
  for (int64_t r = 0; r < rows; ++r) {
    for_each_vector(column, strip.columns, [&](int64_t j, auto access) BURNISH_INLINE {
      const int64_t offset = strip.c_rows[r] + j;
      const V sum = load(sums + r * kPanel + j - column);
      access.store(finished(sum, strip.finish, bounds, offset, j, access), strip.c + offset);
    });
  }
}

template <int kRows, int kVectors>
HWY_INLINE void tile(const Strip& strip, const float* b, int64_t column) {
  V sums[kRows][kVectors];
  const auto each = [&](const auto& body) BURNISH_INLINE {
    unrolled<kRows>([&](int r) BURNISH_INLINE {
      unrolled<kVectors>([&](int v) BURNISH_INLINE { body(sums[r][v], r, column + v * kLanes); });
    });
  };
  each([](V& sum, int, int64_t) BURNISH_INLINE { sum = zero(); });
  const float* a[kRows];
  unrolled<kRows>([&](int r) BURNISH_INLINE { a[r] = strip.a[r]; });
  const int64_t a_step = strip.a_step;
  const int64_t b_step = strip.b_step;
  for (int64_t line = 0; line < strip.next_lines; ++line) {
    __builtin_prefetch(strip.next_a + (column / kPanel * strip.next_lines + line) * 16, 0, 2);
  }

  for (int64_t s = 0; s < strip.block.segments; ++s) {
    for (int64_t line = 0; line < strip.next_b_lines; ++line) {
      __builtin_prefetch(strip.next_b + column / kPanel * strip.b_panel + (s * strip.next_b_lines + line) * 16, 0, 2);
    }
    int64_t at = strip.a_segments[strip.block.segment + s];
#ifdef __aarch64__
    neon::add_steps(sums, a, at, a_step, b, b_step, strip.block.steps);
#else
#pragma GCC unroll 2
    for (int64_t k = strip.block.steps; k > 0; --k, at += a_step, b += b_step) {
      V row[kVectors];
      unrolled<kVectors>([&](int v) BURNISH_INLINE { row[v] = load(b + v * kLanes); });
      unrolled<kRows>([&](int r) BURNISH_INLINE {
        const V element = splat(a[r][at]);
        unrolled<kVectors>([&](int v) BURNISH_INLINE { sums[r][v] = hn::MulAdd(element, row[v], sums[r][v]); });
      });
    }
#endif
  }

  if (column + kVectors * kLanes > strip.columns) {
    float spilled[kRows * kPanel];
    each([&](V& sum, int r, int64_t j) BURNISH_INLINE { store(sum, spilled + r * kPanel + j - column); });
    return finish_ragged(strip, spilled, kRows, column);
  }
  const Finish& finish = strip.finish;
  const int64_t* rows = strip.c_rows;
  if (const float* bias = finish.bias) each([&](V& sum, int, int64_t j) BURNISH_INLINE { sum = sum + load(bias + j); });
  if (const float* addend = finish.addend) {
    each([&](V& sum, int r, int64_t j) BURNISH_INLINE { sum = sum + load(addend + rows[r] + j); });
  }
  if (finish.clamps) {
    const Bounds bounds{splat(finish.low), splat(finish.high)};
    each([&](V& sum, int, int64_t) BURNISH_INLINE { sum = bounds.clamp(sum); });
  } else if (const float* gate = finish.gate) {
    const Bounds bounds = bounds_of(finish);
    each([&](V& sum, int r, int64_t j) BURNISH_INLINE { sum = bounds.gate(sum, load(gate + rows[r] + j)); });
  }
  float* c = strip.c;
  each([&](V& sum, int r, int64_t j) BURNISH_INLINE { store(sum, c + rows[r] + j); });
}

// Whole panels, and then one narrower.
template <int kRows, int kVectors = kTileVectors>
HWY_NOINLINE void run_strip(const Strip& strip, int64_t column = 0) {
  const float* b = strip.b + column / kPanel * strip.b_panel;
  for (; strip.columns - column > (kVectors - 1) * kLanes; column += kPanel, b += strip.b_panel) {
    tile<kRows, kVectors>(strip, b, column);
  }
  if constexpr (kVectors > 1) {
    if (column < strip.columns) run_strip<kRows, kVectors - 1>(strip, column);
  }
}

// A tile of a row or two has too few sums to hide their latency, so this takes several panels at once, while they last.
// Gives the first column that is left.
template <int kRows, int kPanels>
HWY_NOINLINE int64_t run_thin_strip(const Strip& strip, int64_t column) {
  constexpr int kVectors = kPanels * kTileVectors;
  const Bounds bounds = bounds_of(strip.finish);
  for (; column + kPanels * kPanel <= strip.columns; column += kPanels * kPanel) {
    V sums[kRows * kVectors];
    unrolled<kRows * kVectors>([&](int i) BURNISH_INLINE { sums[i] = zero(); });
    const float* b = strip.b + column / kPanel * strip.b_panel;
    for (int64_t s = 0; s < strip.block.segments; ++s) {
      int64_t at = strip.a_segments[strip.block.segment + s];
      for (int64_t k = strip.block.steps; k > 0; --k, at += strip.a_step, b += strip.b_step) {
        unrolled<kRows * kVectors>([&](int i) BURNISH_INLINE {
          const V row = load(b + i % kVectors / kTileVectors * strip.b_panel + i % kTileVectors * kLanes);
          sums[i] = hn::MulAdd(splat(strip.a[i / kVectors][at]), row, sums[i]);
        });
      }
    }
    unrolled<kRows * kVectors>([&](int i) BURNISH_INLINE {
      const int64_t j = column + i % kVectors * kLanes;
      const int64_t offset = strip.c_rows[i / kVectors] + j;
      store(finished(sums[i], strip.finish, bounds, offset, j, Whole{}), strip.c + offset);
    });
  }
  if constexpr (kPanels > 2) return run_thin_strip<kRows, kPanels / 2>(strip, column);
  return column;
}

template <int kRows = kTileRows>
HWY_INLINE void run_strip_of(int64_t rows, const Strip& strip) {
  if constexpr (constexpr int kPanels = 8 / (kRows * kTileVectors); kPanels > 1) {
    if (rows == kRows) return run_strip<kRows>(strip, run_thin_strip<kRows, kPanels>(strip, 0));
  }
  if (rows == kRows) return run_strip<kRows>(strip);
  if constexpr (kRows > 1) run_strip_of<kRows - 1>(rows, strip);
}

HWY_INLINE void transpose_four(const float* from, int64_t from_stride, float* to) {
  const hn::FixedTag<float, 4> four;
  const auto r0 = hn::LoadU(four, from);
  const auto r1 = hn::LoadU(four, from + from_stride);
  const auto r2 = hn::LoadU(four, from + 2 * from_stride);
  const auto r3 = hn::LoadU(four, from + 3 * from_stride);
  const auto low02 = hn::InterleaveLower(four, r0, r2);
  const auto low13 = hn::InterleaveLower(four, r1, r3);
  const auto high02 = hn::InterleaveUpper(four, r0, r2);
  const auto high13 = hn::InterleaveUpper(four, r1, r3);
  hn::StoreU(hn::InterleaveLower(four, low02, low13), four, to);
  hn::StoreU(hn::InterleaveUpper(four, low02, low13), four, to + kPanel);
  hn::StoreU(hn::InterleaveLower(four, high02, high13), four, to + 2 * kPanel);
  hn::StoreU(hn::InterleaveUpper(four, high02, high13), four, to + 3 * kPanel);
}

int64_t panel_floats(int64_t steps) { return steps * kPanel; }

// One segment's steps of one panel.
void pack_panel(const float* b, int64_t b_step, int64_t b_column, int64_t steps, int64_t width, float* packed) {
  if (width < kPanel) std::fill_n(packed, steps * kPanel, 0.0F);
  const int64_t even_steps = b_step == 1 ? steps / 4 * 4 : 0;
  const int64_t even_width = width / 4 * 4;
  for (int64_t j = 0; j < even_width; j += 4) {
    for (int64_t k = 0; k < even_steps; k += 4) transpose_four(b + j * b_column + k, b_column, packed + k * kPanel + j);
  }
  for (int64_t k = even_width == width ? even_steps : 0; k < steps; ++k) {
    if (b_column == 1) {
      for_each_vector(0, width, [&](int64_t j, auto access) BURNISH_INLINE {
        store(access.load(b + k * b_step + j), packed + k * kPanel + j);
      });
      continue;
    }
    for (int64_t j = k < even_steps ? even_width : 0; j < width; ++j)
      packed[k * kPanel + j] = b[k * b_step + j * b_column];
  }
}

void pack_block(const Gemm& gemm, const float* b, const Block& block, Range columns, float* packed) {
  constexpr int64_t kAhead = 8;
  const int64_t panel_stride = panel_floats(block.depth());
  const int64_t b_step = gemm.b_step;
  // Contiguous rows are read whole, which the prefetcher follows.
  const int64_t by_rows = gemm.b_column == 1 ? columns.size() / kPanel : 0;
  for (int64_t s = 0; s < block.segments; ++s, packed += block.steps * kPanel) {
    const float* source = b + gemm.b_segments[block.segment + s] + block.step * b_step + columns.begin * gemm.b_column;
    for (int64_t k = 0; by_rows > 0 && k < block.steps; ++k) {
      for (int64_t panel = 0; panel < by_rows; ++panel) {
        const float* from = source + k * b_step + panel * kPanel;
        __builtin_prefetch(from + kAhead * b_step);
        unrolled<kTileVectors>([&](int v) BURNISH_INLINE {
          store(load(from + v * kLanes), packed + panel * panel_stride + k * kPanel + v * kLanes);
        });
      }
    }
    for (int64_t j = by_rows * kPanel; j < columns.size(); j += kPanel) {
      pack_panel(source + j * gemm.b_column, b_step, gemm.b_column, block.steps, std::min(kPanel, columns.size() - j),
                 packed + j / kPanel * panel_stride);
    }
  }
}

void pack(const Gemm& gemm, const float* b, Range columns, float* packed) {
  pack_block(gemm, b, {0, gemm.segments, 0, gemm.depth}, columns, packed);
}

// Where A is transposed, a step's rows lie together and the steps far apart. This writes [tile][step][six rows].
void pack_rows(const Gemm& gemm, const float* a, const Block& block, int64_t tiles, float* packed) {
  constexpr int64_t kAhead = 8;
  const int64_t tile_floats = block.depth() * kTileRows;
  const int64_t a_step = gemm.a_step;
  for (int64_t s = 0; s < block.segments; ++s) {
    const float* source = a + gemm.a_segments[block.segment + s];
    for (int64_t k = 0; k < block.steps; ++k, source += a_step, packed += kTileRows) {
      for (int64_t line = 0; line <= tiles * kTileRows; line += 16) __builtin_prefetch(source + kAhead * a_step + line);
      for (int64_t t = 0; t < tiles; ++t) {
        std::memcpy(packed + t * tile_floats, source + t * kTileRows, kTileRows * sizeof(float));
      }
    }
  }
}

// How many whole tiles from `row` on have consecutive elements of A.
int64_t consecutive_tiles(const Offsets& a_rows, int64_t row, int64_t end) {
  int64_t count = 1;
  while (row + count < end && count < kPackedRows && a_rows[row + count] == a_rows[row] + count) ++count;
  return count / kTileRows;
}

// With few rows, B would arrive from memory while only the first strip works. So each strip fetches a share of the next
// product's. That is spread over the sum, by cutting it into segments.
void spread_fetching(const Gemm& gemm, int64_t rows, Strip& strip) {
  constexpr int64_t kSteps = 32, kMostRows = 128;
  strip.next_b_lines = 0;
  if (strip.next_b == nullptr || rows > kMostRows || gemm.segments != 1 || gemm.a_segments[0] != 0 ||
      strip.block.steps % kSteps != 0)
    return;
  strip.block = {0, strip.block.steps / kSteps, 0, kSteps};
  strip.a_segments = {kSteps * gemm.a_step};
  strip.next_b_lines = ceil_div(kSteps * kPanel / 16, ceil_div(rows, kTileRows));
}

// `strip` comes with B and C set for a block of columns.
void multiply_block(const Gemm& gemm, const float* a, const Block& block, Range rows, Strip& strip,
                    float* packed_rows) {
  const bool packs = gemm.a_step > 16 && strip.columns > 2 * kPanel;
  const bool is_dense = gemm.a_step == 1 && gemm.a_rows.table == nullptr && gemm.a_rows.stride == block.steps;
  const int64_t next_lines = is_dense ? ceil_div(kTileRows * block.steps / 16, ceil_div(strip.columns, kPanel)) : 0;
  const Offsets a_rows = gemm.a_rows, c_rows = gemm.c_rows;  // which no store to the strip can alias
  a += block.step * gemm.a_step;
  for (int64_t row = rows.begin; row < rows.end;) {
    if (const int64_t tiles = packs ? consecutive_tiles(gemm.a_rows, row, rows.end) : 0; tiles > 0) {
      pack_rows(gemm, a + gemm.a_rows[row], block, tiles, packed_rows);
      strip.block = {0, 1, 0, block.depth()};
      strip.a_segments = {};
      strip.a_step = kTileRows;
      strip.next_lines = strip.next_b_lines = 0;
      for (int64_t t = 0; t < tiles; ++t, row += kTileRows) {
        for (int64_t r = 0; r < kTileRows; ++r) {
          strip.a[r] = packed_rows + t * block.depth() * kTileRows + r;
          strip.c_rows[r] = gemm.c_rows[row + r];
        }
        run_strip<kTileRows>(strip);
      }
      continue;
    }
    // Two tiles of four rows keep the multipliers busier than one of six and one of two.
    const int64_t left = rows.end - row;
    const int64_t height = left > kTileRows && left < kTileRows + 4 ? (left + 1) / 2 : std::min(left, kTileRows);
    strip.block = block;
    strip.a_segments = gemm.a_segments;
    strip.a_step = gemm.a_step;
    if (a_rows.table == nullptr && c_rows.table == nullptr && height == kTileRows) {
      unrolled<kTileRows>([&](int r) BURNISH_INLINE {
        strip.a[r] = a + (row + r) * a_rows.stride;
        strip.c_rows[r] = (row + r) * c_rows.stride;
      });
    } else {
      for (int64_t r = 0; r < height; ++r) {
        strip.a[r] = a + a_rows[row + r];
        strip.c_rows[r] = c_rows[row + r];
      }
    }
    row += height;
    strip.next_a = strip.a[0] + height * block.steps;
    strip.next_lines = row < rows.end ? next_lines : 0;
    spread_fetching(gemm, rows.size(), strip);
    run_strip_of(height, strip);
    strip.next_b += strip.block.segments * strip.next_b_lines * 16;
  }
}

// The size of equal pieces of `total`, none above `most`.
int64_t even_piece(int64_t total, int64_t most) { return total == 0 ? 1 : ceil_div(total, ceil_div(total, most)); }

void multiply(const Gemm& gemm, const GemmOperands& operands, Range rows, Range columns, float* scratch) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  const int64_t steps = even_piece(gemm.depth, kBlockDepth);
  const int64_t segments = even_piece(gemm.segments, steps < gemm.depth ? 1 : kBlockDepth / steps);
  const int64_t width =
      kPanel * even_piece(ceil_div(columns.size(), kPanel), block_floats() / (segments * steps) / kPanel);
  // B is read where it lies if packing would not pay: few rows use it, or it is as narrow as a panel or two.
  const bool in_place = !operands.is_packed && gemm.b_column == 1 && gemm.segments == 1 &&
                        columns.size() % kLanes == 0 && (rows.size() <= kTileRows || gemm.b_step <= 2 * kPanel);
  Strip strip;
  for (int64_t column = columns.begin; column < columns.end; column += width) {
    strip.columns = std::min(width, columns.end - column);
    strip.c = operands.c + column;
    // With no segments there is still one pass, for the epilogue.
    for (int64_t segment = 0; segment < std::max<int64_t>(gemm.segments, 1); segment += segments) {
      for (int64_t step = 0; step < gemm.depth; step += steps) {
        const Block block{segment, std::min(segments, gemm.segments - segment), step,
                          std::min(steps, gemm.depth - step)};
        strip.b_step = in_place ? gemm.b_step : kPanel;
        if (in_place) {
          strip.b_panel = kPanel;
          strip.b = operands.b + gemm.b_segments[0] + step * gemm.b_step + column;
        } else if (operands.is_packed) {
          strip.b_panel = gemm.segments * gemm.depth * kPanel;
          strip.b = operands.b + column / kPanel * strip.b_panel + (segment * gemm.depth + step) * kPanel;
        } else {
          pack_block(gemm, operands.b, block, {column, column + strip.columns}, scratch);
          strip.b_panel = block.depth() * kPanel;
          strip.b = scratch;
        }
        const bool is_last = segment + segments >= gemm.segments && step + steps >= gemm.depth;
        strip.next_b = operands.next_b != nullptr ? operands.next_b + (strip.b - operands.b) : nullptr;
        strip.finish = operands.finish.from(column, column).for_part(strip.c, segment == 0 && step == 0, is_last);
        multiply_block(gemm, operands.a, block, rows, strip, scratch + kBlockFloats);
      }
    }
  }
}

}  // namespace

const GemmRoutines& gemm_routines() {
  static constexpr GemmRoutines kRoutines{false, kTileRows, kPanel, kGemmScratch, panel_floats, multiply, pack};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(gemm_routines);
const GemmRoutines& gemm_routines() { return HWY_DYNAMIC_DISPATCH(gemm_routines)(); }

}  // namespace burnish::cpu::simd
#endif
