// Included once for each instruction set, so the guard toggles.
#if defined(BURNISH_SIMD_INTEGER_TILE) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_INTEGER_TILE
#undef BURNISH_SIMD_INTEGER_TILE
#else
#define BURNISH_SIMD_INTEGER_TILE
#endif

#include <cstring>

#include "backend/cpu/simd/integer_unit.h"
#include "backend/cpu/simd/vectors-inl.h"

// Makes an IntegerUnit from an instruction that adds four products of bytes to each 32-bit lane. A Dot has
//     kRows, kVectors, kLevelOffset, kSaturates, and
//     static Sums add(Sums sums, Levels levels, Weights weights);
// and if it saturates, an `add` that takes two steps.
HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {

constexpr hn::Repartition<int32_t, Tag> kSumTag;
constexpr hn::Repartition<uint8_t, Tag> kLevelTag;
constexpr hn::Repartition<int8_t, Tag> kWeightTag;
using Sums = hn::Vec<decltype(kSumTag)>;
using Levels = hn::Vec<decltype(kLevelTag)>;
using Weights = hn::Vec<decltype(kWeightTag)>;

constexpr int kQuad = 4;
constexpr int64_t kVectorBytes = kLanes * kQuad;

HWY_INLINE Levels repeated_step(const uint8_t* levels) {
  int32_t word;
  std::memcpy(&word, levels, sizeof(word));
  return hn::BitCast(kLevelTag, hn::Set(kSumTag, word));
}

template <class Dot, int kRows, int kVectors>
struct IntegerTile {
  static constexpr int64_t kStepBytes = kVectors * kVectorBytes;

  Sums sums[kRows][kVectors];
  const uint8_t* rows[kRows];

  template <class Body>
  HWY_INLINE void each(const Body& body) {
    unrolled<kRows>([&](int r) BURNISH_INLINE {
      unrolled<kVectors>([&](int v) BURNISH_INLINE { body(sums[r][v], r, v * kLanes); });
    });
  }

  HWY_INLINE void start(const int32_t* first) {
    each([&](Sums& sum, int, int64_t j) BURNISH_INLINE { sum = hn::LoadU(kSumTag, first + j); });
  }

  HWY_INLINE void add_step(int64_t at, const int8_t* b) {
    Weights weights[kVectors];
    unrolled<kVectors>([&](int v) BURNISH_INLINE { weights[v] = hn::LoadU(kWeightTag, b + v * kVectorBytes); });
    unrolled<kRows>([&](int r) BURNISH_INLINE {
      const Levels levels = repeated_step(rows[r] + at);
      unrolled<kVectors>([&](int v) BURNISH_INLINE { sums[r][v] = Dot::add(sums[r][v], levels, weights[v]); });
    });
  }

  HWY_INLINE void add_two_steps(int64_t at, int64_t next, const int8_t* b) {
    if constexpr (Dot::kSaturates) {
      Weights weights[2 * kVectors];
      unrolled<2 * kVectors>([&](int v) BURNISH_INLINE { weights[v] = hn::LoadU(kWeightTag, b + v * kVectorBytes); });
      unrolled<kRows>([&](int r) BURNISH_INLINE {
        const Levels first = repeated_step(rows[r] + at);
        const Levels second = repeated_step(rows[r] + next);
        unrolled<kVectors>([&](int v) BURNISH_INLINE {
          sums[r][v] = Dot::add(sums[r][v], first, weights[v], second, weights[kVectors + v]);
        });
      });
    } else {
      add_step(at, b);
      add_step(next, b + kStepBytes);
    }
  }

  HWY_INLINE void add_excess(const IntegerPanel& panel, const int64_t* offsets, const int8_t* b) {
    const int32_t* step = panel.excess_steps;
    unrolled<kVectors>([&](int v) BURNISH_INLINE {
      for (const int32_t* end = step + panel.excess_counts[v]; step != end; ++step, b += kVectorBytes) {
        const Weights weights = hn::LoadU(kWeightTag, b);
        unrolled<kRows>([&](int r) BURNISH_INLINE {
          sums[r][v] = Dot::add(sums[r][v], repeated_step(rows[r] + offsets[*step]), weights);
        });
      }
    });
  }
};

// Takes as many whole tiles as there are from `row` on, and leaves the rest to lower ones.
template <class Dot, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const IntegerStrip& strip, int64_t row) {
  using Tile = IntegerTile<Dot, kRows, kVectors>;
  const IntegerPanel& panel = *strip.panel;
  const int64_t* const end = strip.offsets + strip.steps;
  const int64_t* const joined_end = strip.offsets + (panel.joins_steps ? strip.steps / 2 * 2 : 0);
  for (; row + kRows <= strip.row_count; row += kRows) {
    Tile tile;
    unrolled<kRows>([&](int r) BURNISH_INLINE { tile.rows[r] = strip.rows[row + r]; });
    tile.start(strip.start);
    const int8_t* b = panel.weights;
    const int64_t* at = strip.offsets;
    if constexpr (Dot::kSaturates) {
      for (; at != joined_end; at += 2, b += 2 * Tile::kStepBytes) tile.add_two_steps(at[0], at[1], b);
    }
    for (; at != end; ++at, b += Tile::kStepBytes) tile.add_step(*at, b);
    if constexpr (Dot::kSaturates) tile.add_excess(panel, strip.offsets, b);
    int32_t* sums = strip.sums + row * Dot::kVectors * kLanes;
    tile.each([&](Sums& sum, int r, int64_t j)
                  BURNISH_INLINE { hn::StoreU(sum, kSumTag, sums + r * Dot::kVectors * kLanes + j); });
  }
  if constexpr (kRows > 1) {
    if (row < strip.row_count) multiply_tiles<Dot, kRows / 2, kVectors>(strip, row);
  }
}

template <class Dot, int kVectors = Dot::kVectors>
void multiply_strip(const IntegerStrip& strip) {
  if (strip.panel->vectors == kVectors) return multiply_tiles<Dot, Dot::kRows, kVectors>(strip, 0);
  if constexpr (kVectors > 1) multiply_strip<Dot, kVectors - 1>(strip);
}

template <class Dot, int kRows>
HWY_NOINLINE void multiply_scaled_tiles(const ScaledStrip& strip, int64_t row) {
  using Tile = IntegerTile<Dot, kRows, Dot::kVectors>;
  constexpr int64_t kWidth = Dot::kVectors * kLanes;
  const int64_t blocks = strip.blocks;
  for (; row + kRows <= strip.row_count; row += kRows) {
    Tile tile;
    unrolled<kRows>([&](int r) BURNISH_INLINE { tile.rows[r] = strip.levels + (row + r) * blocks * kScaledBlock; });
    float* totals = strip.totals + row * kWidth;
    tile.each([&](Sums&, int r, int64_t j) BURNISH_INLINE { store(zero(), totals + r * kWidth + j); });
    const int8_t* b = strip.panel;
    const float* row_scales = strip.scales + row * blocks;
    for (int64_t at = 0; at < blocks * kScaledBlock; ++row_scales) {
      tile.start(reinterpret_cast<const int32_t*>(b));
      const auto* column_scales = reinterpret_cast<const float*>(b) + kWidth;
      b += 2 * kWidth * sizeof(float);
      for (const int64_t end = at + kScaledBlock; at != end; at += 2 * kQuad, b += 2 * Tile::kStepBytes) {
        tile.add_two_steps(at, at + kQuad, b);
      }
      tile.each([&](Sums& sum, int r, int64_t j) BURNISH_INLINE {
        const V term = hn::ConvertTo(kTag, sum) * load(column_scales + j);
        float* total = totals + r * kWidth + j;
        store(hn::MulAdd(term, splat(row_scales[r * blocks]), load(total)), total);
      });
    }
  }
  if constexpr (kRows > 1) {
    if (row < strip.row_count) multiply_scaled_tiles<Dot, kRows / 2>(strip, row);
  }
}

template <class Dot>
void multiply_scaled_strip(const ScaledStrip& strip) {
  multiply_scaled_tiles<Dot, Dot::kRows>(strip, 0);
}

template <class Dot>
constexpr IntegerUnit unit_of(std::string_view name) {
  static_assert(Dot::kVectors <= kMostPanelVectors && Dot::kVectors * kLanes <= kWidestIntegerPanel);
  return {.name = name,
          .lanes = kLanes,
          .vectors = Dot::kVectors,
          .step = kQuad,
          .level_offset = Dot::kLevelOffset,
          .saturates = Dot::kSaturates,
          .multiply = multiply_strip<Dot>,
          .multiply_scaled = multiply_scaled_strip<Dot>};
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
