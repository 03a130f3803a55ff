// Arm's tiles for products of levels with int8 weights. The extensions are in assembly, since all else is built for
// ARMv8.0. A tile has kRows rows and kVectors vectors of four columns, and
//     add_step(rows, at, b), which adds the kStep levels at rows[r] + at;
//     add_run(rows, at, b, step_bytes), if it has a quicker way with kRun consecutive levels;
//     sum(r, v), which gives its four columns' sums.
#include "backend/cpu/simd/neon_integer_units.h"

#ifdef __aarch64__

#include <arm_neon.h>

#include <algorithm>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/simd/neon_tile.h"

namespace burnish::cpu::simd {
namespace {

using HWY_NAMESPACE::unrolled;
using HWY_NAMESPACE::neon::for_each_constant;
using Rows = const uint8_t* const*;

constexpr int kColumns = 4, kPanelVectors = 4, kWidth = kColumns * kPanelVectors;
constexpr int kRun = 16;

template <int kOuter, int kInner, class Body>
HWY_INLINE void for_each_pair(const Body& body) {
  unrolled<kOuter>([&](int i) BURNISH_INLINE { unrolled<kInner>([&](int j) BURNISH_INLINE { body(i, j); }); });
}

// Before I8MM both factors must have a sign, so 128 is taken off each level.
HWY_INLINE int8x16_t centred(uint8x16_t levels) { return vreinterpretq_s8_u8(levels ^ vdupq_n_u8(128)); }

// The two ways to add four products of bytes to each of four columns' sums. The levels are one lane of a vector.

// ARMv8.0: one pipeline multiplies eight bytes while the other adds the last products up. Adding two products in 16
// bits first would overflow where all four factors are -128.
struct WideningSums {
  int32x4_t left, right;  // each has two halves of two columns' sums

  HWY_INLINE void clear() { left = right = vdupq_n_s32(0); }
  template <int kLane>
  HWY_INLINE void add(int8x16_t weights, int8x16_t levels) {
    const int8x16_t step = vreinterpretq_s8_s32(vdupq_laneq_s32(vreinterpretq_s32_s8(levels), kLane));
    asm("sadalp %0.4s, %1.8h" : "+w"(left) : "w"(vmull_s8(vget_low_s8(weights), vget_low_s8(step))));
    asm("sadalp %0.4s, %1.8h" : "+w"(right) : "w"(vmull_high_s8(weights, step)));
  }
  HWY_INLINE int32x4_t total() const { return vpaddq_s32(left, right); }
};

struct DotSums {
  int32x4_t sums;

  HWY_INLINE void clear() { sums = vdupq_n_s32(0); }
  template <int kLane>
  HWY_INLINE void add(int8x16_t weights, int8x16_t levels) {
    asm(".arch_extension dotprod\n sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sums) : "w"(weights), "w"(levels), "i"(kLane));
  }
  HWY_INLINE int32x4_t total() const { return sums; }
};

template <class Sums, int kHeight, int kBreadth>
struct LaneTile {
  static constexpr int kRows = kHeight, kVectors = kBreadth, kStep = 4, kLevelOffset = 128;
  Sums sums[kRows][kVectors];

  HWY_INLINE LaneTile() {
    for_each_pair<kRows, kVectors>([&](int r, int v) BURNISH_INLINE { sums[r][v].clear(); });
  }

  template <int kLane>
  HWY_INLINE void add_lane(const int8x16_t (&levels)[kRows], const int8_t* b) {
    int8x16x4_t weights;
    if constexpr (kVectors == 4) {
      weights = vld1q_s8_x4(b);
    } else {
      unrolled<kVectors>([&](int v) BURNISH_INLINE { weights.val[v] = vld1q_s8(b + v * kColumns * kStep); });
    }
    for_each_pair<kRows, kVectors>([&](int r, int v)
                                       BURNISH_INLINE { sums[r][v].template add<kLane>(weights.val[v], levels[r]); });
  }

  HWY_INLINE void add_step(Rows rows, int64_t at, const int8_t* b) {
    int8x16_t levels[kRows];
    unrolled<kRows>([&](int r) BURNISH_INLINE {
      uint8x16_t step;
      asm("ldr %s0, %1" : "=w"(step) : "m"(*reinterpret_cast<const uint8_t (*)[kStep]>(rows[r] + at)));
      levels[r] = centred(step);
    });
    add_lane<0>(levels, b);
  }

  // Centring takes a turn of the multipliers' pipelines, and here one serves four steps.
  HWY_INLINE void add_run(Rows rows, int64_t at, const int8_t* b, int64_t step_bytes) {
    int8x16_t levels[kRows];
    unrolled<kRows>([&](int r) BURNISH_INLINE { levels[r] = centred(vld1q_u8(rows[r] + at)); });
    for_each_constant<kRun / kStep>([&]<int kLane>()
                                        BURNISH_INLINE { add_lane<kLane>(levels, b + kLane * step_bytes); });
  }

  HWY_INLINE int32x4_t sum(int r, int v) const { return sums[r][v].total(); }
};

template <int kRows, int kVectors>
using WideningTile = LaneTile<WideningSums, kRows, kVectors>;
template <int kRows, int kVectors>
using DotTile = LaneTile<DotSums, kRows, kVectors>;

// I8MM. One instruction multiplies two rows of eight levels by two columns.
template <int kHeight, int kBreadth>
struct MatrixTile {
  static constexpr int kRows = kHeight, kVectors = kBreadth, kStep = 8, kLevelOffset = 0;
  int32x4_t squares[kRows / 2][2 * kVectors];

  HWY_INLINE MatrixTile() {
    for_each_pair<kRows / 2, 2 * kVectors>([&](int i, int j) BURNISH_INLINE { squares[i][j] = vdupq_n_s32(0); });
  }

  HWY_INLINE void add_step(Rows rows, int64_t at, const int8_t* b) {
    uint8x16_t levels[kRows / 2];
    unrolled<kRows / 2>([&](int i) BURNISH_INLINE {
      asm("zip1 %0.2d, %1.2d, %2.2d"
          : "=w"(levels[i])
          : "w"(vld1_u8(rows[2 * i] + at)), "w"(vld1_u8(rows[2 * i + 1] + at)));
    });
    for_each_pair<2 * kVectors, kRows / 2>([&](int j, int i) BURNISH_INLINE {
      asm(".arch_extension i8mm\n usmmla %0.4s, %1.16b, %2.16b"
          : "+w"(squares[i][j])
          : "w"(levels[i]), "w"(vld1q_s8(b + 2 * j * kStep)));
    });
  }

  HWY_INLINE int32x4_t sum(int r, int v) const {
    const int64x2_t left = vreinterpretq_s64_s32(squares[r / 2][2 * v]);
    const int64x2_t right = vreinterpretq_s64_s32(squares[r / 2][2 * v + 1]);
    return vreinterpretq_s32_s64(r % 2 == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
  }
};

template <class Tile>
concept HasRuns = requires { &Tile::add_run; };

// Adds the consecutive levels from `at` to `end`, and leaves `b` at the weights that follow theirs.
template <class Tile>
HWY_INLINE void add_levels(Tile& tile, Rows rows, int64_t at, int64_t end, const int8_t*& b, int64_t step_bytes) {
  if constexpr (HasRuns<Tile>) {
    for (; at + kRun <= end; at += kRun, b += kRun / Tile::kStep * step_bytes) tile.add_run(rows, at, b, step_bytes);
  }
  for (; at < end; at += Tile::kStep, b += step_bytes) tile.add_step(rows, at, b);
}

// Rows past the last repeat it. Their sums are not stored.
template <class Tile>
HWY_NOINLINE void multiply_tile(const IntegerStrip& strip, int64_t row, int vector) {
  const uint8_t* rows[Tile::kRows];
  unrolled<Tile::kRows>([&](int r) BURNISH_INLINE { rows[r] = strip.rows[std::min(row + r, strip.row_count - 1)]; });
  const int64_t step_bytes = (Tile::kVectors == kPanelVectors ? kWidth : strip.panel->vectors * kColumns) * Tile::kStep;
  const int8_t* b = strip.panel->weights + vector * kColumns * Tile::kStep;
  Tile tile;
  for (int64_t step = 0; step < strip.steps; step += strip.run) {
    add_levels(tile, rows, strip.offsets[step], strip.offsets[step] + strip.run * Tile::kStep, b, step_bytes);
  }
  const int32_t* start = strip.start + vector * kColumns;
  int32_t* sums = strip.sums + row * kWidth + vector * kColumns;
  const int64_t count = strip.row_count - row;
  for_each_pair<Tile::kRows, Tile::kVectors>([&](int r, int v) BURNISH_INLINE {
    if (r < count)
      vst1q_s32(sums + r * kWidth + v * kColumns, vaddq_s32(tile.sum(r, v), vld1q_s32(start + v * kColumns)));
  });
}

template <class Tile>
HWY_NOINLINE void multiply_tile(const ScaledStrip& strip, int64_t row, int vector) {
  constexpr int64_t kStepBytes = kWidth * Tile::kStep, kHeadBytes = 2 * kWidth * sizeof(float);
  const int64_t count = strip.row_count - row, blocks = strip.blocks;
  const uint8_t* rows[Tile::kRows];
  unrolled<Tile::kRows>([&](int r) BURNISH_INLINE {
    rows[r] = strip.levels + (row + std::min<int64_t>(r, count - 1)) * blocks * kScaledBlock;
  });
  float* totals = strip.totals + row * kWidth + vector * kColumns;
  const auto each = [&](const auto& body) BURNISH_INLINE {
    for_each_pair<Tile::kRows, Tile::kVectors>([&](int r, int v) BURNISH_INLINE {
      if (r < count) body(r, v, totals + r * kWidth + v * kColumns);
    });
  };
  each([](int, int, float* total) BURNISH_INLINE { vst1q_f32(total, vdupq_n_f32(0)); });
  for (int64_t block = 0; block < blocks; ++block) {
    const int8_t* head = strip.panel + block * (kHeadBytes + kScaledBlock * kWidth);
    const int8_t* b = head + kHeadBytes + vector * kColumns * Tile::kStep;
    Tile tile;
    add_levels(tile, rows, block * kScaledBlock, (block + 1) * kScaledBlock, b, kStepBytes);
    const int32_t* start = reinterpret_cast<const int32_t*>(head) + vector * kColumns;
    const float* column_scales = reinterpret_cast<const float*>(head) + kWidth + vector * kColumns;
    const float* row_scales = strip.scales + row * blocks + block;
    each([&](int r, int v, float* total) BURNISH_INLINE {
      const float32x4_t sum = vcvtq_f32_s32(vaddq_s32(tile.sum(r, v), vld1q_s32(start + v * kColumns)));
      const float32x4_t term = vmulq_f32(sum, vld1q_f32(column_scales + v * kColumns));
      vst1q_f32(total, vfmaq_n_f32(vld1q_f32(total), term, row_scales[r * blocks]));
    });
  }
}

template <template <int, int> class Tile, int kTall, int kLow>
struct Tiling {
  template <int kVectors, class Strip>
  static void cover(const Strip& strip, int vectors) {
    for (int64_t row = 0; row < strip.row_count;) {
      const bool is_tall = strip.row_count - row > kTall / 2;
      for (int vector = 0; vector < vectors; vector += kVectors) {
        if (is_tall) {
          multiply_tile<Tile<kTall, kVectors>>(strip, row, vector);
        } else {
          multiply_tile<Tile<kLow, kVectors>>(strip, row, vector);
        }
      }
      row += is_tall ? kTall : kLow;
    }
  }

  static void multiply(const IntegerStrip& strip) {
    if (strip.panel->vectors == kPanelVectors) return cover<kPanelVectors>(strip, kPanelVectors);
    cover<1>(strip, strip.panel->vectors);
  }

  static constexpr IntegerUnit unit(std::string_view name) {
    IntegerUnit made{.name = name,
                     .lanes = kColumns,
                     .vectors = kPanelVectors,
                     .step = Tile<kLow, 1>::kStep,
                     .level_offset = Tile<kLow, 1>::kLevelOffset,
                     .saturates = false,
                     .multiply = multiply};
    // A ScaledStrip's weights come in steps of four.
    if constexpr (Tile<kLow, 1>::kStep == 4) {
      made.multiply_scaled = [](const ScaledStrip& strip) { cover<kPanelVectors>(strip, kPanelVectors); };
    }
    return made;
  }
};

}  // namespace

std::vector<const IntegerUnit*> neon_integer_units() {
  static constexpr IntegerUnit kMatrix = Tiling<MatrixTile, 6, 2>::unit("i8mm");
  static constexpr IntegerUnit kDot = Tiling<DotTile, 4, 1>::unit("dotprod");
  static constexpr IntegerUnit kWidening = Tiling<WideningTile, 2, 1>::unit("neon");
  std::vector<const IntegerUnit*> units;
  if (instruction_set() >= InstructionSet::I8mm) units.push_back(&kMatrix);
  if (instruction_set() >= InstructionSet::DotProduct) units.push_back(&kDot);
  units.push_back(&kWidening);
  return units;
}

}  // namespace burnish::cpu::simd

#endif
