#include "backend/cpu/simd/block_products.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/block_products.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kPanelVectors = kBlockPanel / kLanes;
constexpr hn::RebindToSigned<Tag> kWordTag;
using Words = hn::Vec<decltype(kWordTag)>;

HWY_INLINE Words load_words(const float* from) { return hn::BitCast(kWordTag, load(from)); }

// A level is masked where it lies, which spares a shift: `weight_of_place` undoes its place. Only the last one, which
// holds the sign bit, is shifted down.
template <int kBits>
HWY_INLINE V level_in_place(Words words, int place) {
  constexpr hn::RebindToUnsigned<Tag> kUnsigned;
  if ((place + 1) * kBits == 32)
    return hn::ConvertTo(kTag, hn::BitCast(kWordTag, hn::ShiftRight<32 - kBits>(hn::BitCast(kUnsigned, words))));
  return hn::ConvertTo(kTag, hn::And(words, hn::Set(kWordTag, ((1 << kBits) - 1) << (place * kBits))));
}

constexpr float weight_of_place(int64_t bits, int64_t place) {
  return (place + 1) * bits == 32 ? 1.0F : 1.0F / static_cast<float>(1 << (place * bits));
}

// For each block: the sum of its inputs, and then each input times the weight of its place.
void prepare_exact(const BlockPanels& panels, const float* x, int64_t depth, float* prepared) {
  float places[2 * kLanes + 8];
  const int64_t each = panels.levels_in_word();
  for (int64_t i = 0; i < std::ssize(places); ++i) places[i] = weight_of_place(panels.bits, i & (each - 1));
  for (int64_t first = 0; first < depth; first += panels.block, prepared += panels.block + 1) {
    const int64_t count = std::min(panels.block, depth - first);
    V total = zero();
    for_each_vector(0, count, [&](int64_t i, auto access) BURNISH_INLINE {
      const V inputs = access.load(x + first + i);
      total = total + inputs;
      access.store(inputs * load(places + (i & (each - 1))), prepared + 1 + i);
    });
    prepared[0] = hn::ReduceSum(kTag, total);
    std::fill(prepared + 1 + count, prepared + 1 + panels.block, 0.0F);
  }
}

// The same in whole numbers of 16 bits: the sum, the size of a step, and then pairs of inputs four apart, since that is
// how the halves of a word pair its levels.
void prepare_rounded(const BlockPanels& panels, const float* x, int64_t depth, float* prepared) {
  for (int64_t first = 0; first < depth; first += panels.block, prepared += panels.block + 1) {
    const int64_t count = std::min(panels.block, depth - first);
    V total = zero(), largest = splat(1e-30F);
    for_each_vector(0, count, [&](int64_t i, auto access) BURNISH_INLINE {
      total = total + access.load(x + first + i);
      largest = hn::Max(largest, hn::Abs(access.load(x + first + i)));
    });
    prepared[0] = hn::ReduceSum(kTag, total);
    prepared[1] = hn::ReduceMax(kTag, largest) / INT16_MAX;
    int32_t whole[kLongestRoundedBlock + kLanes];
    std::fill(whole + count, whole + panels.block, 0);
    for_each_vector(0, count, [&](int64_t i, auto access) BURNISH_INLINE {
      hn::StoreU(hn::NearestInt(access.load(x + first + i) * splat(1 / prepared[1])), kWordTag, whole + i);
    });
    const hn::FixedTag<int32_t, 4> four;
    for (int64_t i = 0; i < panels.block; i += 8) {
      const auto low = hn::And(hn::LoadU(four, whole + i), hn::Set(four, UINT16_MAX));
      const hn::FixedTag<float, 4> floats;
      hn::StoreU(hn::BitCast(floats, hn::Or(low, hn::ShiftLeft<16>(hn::LoadU(four, whole + i + 4)))), floats,
                 prepared + 2 + i / 2);
    }
  }
}

// The hardware's prefetcher stops at each page.
HWY_INLINE void prefetch_later_row(const float* row) {
  constexpr int64_t kAhead = 512;
  __builtin_prefetch(row + kAhead);
  __builtin_prefetch(row + kAhead + kBlockPanel / 2);
}

template <class Body>
HWY_INLINE void each_vector(const Body& body) {
  unrolled<kPanelVectors>(body);
}

// Each output's levels in one block, times their inputs.
template <int kBits>
HWY_INLINE void sum_block(int64_t block, const float* rows, const float* x, V* sums) {
  constexpr int kEach = 32 / kBits;
  V halves[2][kPanelVectors];  // so that a sum need not wait for the one before it
  each_vector([&](int v) BURNISH_INLINE { halves[0][v] = halves[1][v] = zero(); });
  for (int64_t left = block; left > 0; left -= kEach, x += kEach, rows += kBlockPanel) {
    prefetch_later_row(rows);
    Words words[kPanelVectors];
    each_vector([&](int v) BURNISH_INLINE { words[v] = load_words(rows + v * kLanes); });
    unrolled<kEach>([&](int place) BURNISH_INLINE {
      const V input = splat(x[place]);
      each_vector([&](int v) BURNISH_INLINE {
        V& sum = halves[place % 2][v];
        sum = hn::MulAdd(level_in_place<kBits>(words[v], place), input, sum);
      });
    });
  }
  each_vector([&](int v) BURNISH_INLINE { sums[v] = halves[0][v] + halves[1][v]; });
}

HWY_INLINE void sum_rounded_block(int64_t block, const float* rows, const float* x, V* sums) {
  constexpr hn::Repartition<int16_t, Tag> kHalves;
  constexpr hn::Repartition<uint16_t, Tag> kBitsOfHalves;
  const V step = splat(*x++);
  Words totals[kPanelVectors];
  each_vector([&](int v) BURNISH_INLINE { totals[v] = hn::Zero(kWordTag); });
  for (int64_t left = block; left > 0; left -= 8, x += 4, rows += kBlockPanel) {
    prefetch_later_row(rows);
    each_vector([&](int v) BURNISH_INLINE {
      const auto words = hn::BitCast(kBitsOfHalves, load(rows + v * kLanes));
      unrolled<4>([&](int place) BURNISH_INLINE {
        auto levels = place == 0 ? words : hn::ShiftRightSame(words, 4 * place);
        if (place < 3) levels = hn::And(levels, hn::Set(kBitsOfHalves, 15));
        totals[v] = totals[v] + hn::WidenMulPairwiseAdd(kWordTag, hn::BitCast(kHalves, levels),
                                                        hn::BitCast(kHalves, splat(x[place])));
      });
    });
  }
  each_vector([&](int v) BURNISH_INLINE { sums[v] = hn::ConvertTo(kTag, totals[v]) * step; });
}

template <auto kSumBlock>
void multiply_levels(const BlockPanels& panels, const float* panel, const float* x, float* y) {
  each_vector([&](int v) BURNISH_INLINE { store(zero(), y + v * kLanes); });
  const int64_t block_floats = panels.block_floats();
  for (int64_t block = 0; block < panels.blocks; ++block, panel += block_floats, x += panels.block + 1) {
    prefetch_later_row(panel);
    V sums[kPanelVectors];
    kSumBlock(panels.block, panel + panels.header_rows() * kBlockPanel, x + 1, sums);
    each_vector([&](int v) BURNISH_INLINE {
      const V zero_point = panels.has_zero_points ? load(panel + kBlockPanel + v * kLanes) : splat(panels.zero_point);
      const V centred = hn::NegMulAdd(zero_point, splat(x[0]), sums[v]);
      store(hn::MulAdd(centred, load(panel + v * kLanes), load(y + v * kLanes)), y + v * kLanes);
    });
  }
}

template <int kBits>
void dequantize_levels(const BlockPanels& panels, const float* panel, float* weights) {
  constexpr int kEach = 32 / kBits;
  for (int64_t block = 0; block < panels.blocks; ++block, panel += panels.block_floats()) {
    for (int64_t column = 0; column < kBlockPanel; column += kLanes) {
      const V scale = load(panel + column);
      const V zero_point = panels.has_zero_points ? load(panel + kBlockPanel + column) : splat(panels.zero_point);
      const float* words = panel + panels.header_rows() * kBlockPanel + column;
      for (int64_t k = 0; k < panels.block; k += kEach, words += kBlockPanel) {
        unrolled<kEach>([&](int place) BURNISH_INLINE {
          const V level = level_in_place<kBits>(load_words(words), place);
          store(hn::MulSub(level, splat(weight_of_place(kBits, place)), zero_point) * scale,
                weights + (block * panels.block + k + place) * kBlockPanel + column);
        });
      }
    }
  }
}

void prepare(const BlockPanels& panels, const float* x, int64_t depth, float* prepared) {
  (panels.rounds_inputs() ? prepare_rounded : prepare_exact)(panels, x, depth, prepared);
}

void multiply_row(const BlockPanels& panels, const float* panel, const float* prepared, float* y) {
  if (panels.rounds_inputs()) return multiply_levels<sum_rounded_block>(panels, panel, prepared, y);
  (panels.bits == 4 ? multiply_levels<sum_block<4>> : multiply_levels<sum_block<8>>)(panels, panel, prepared, y);
}

void dequantize(const BlockPanels& panels, const float* panel, float* weights) {
  (panels.bits == 4 ? dequantize_levels<4> : dequantize_levels<8>)(panels, panel, weights);
}

}  // namespace

const BlockRoutines& block_routines() {
  static constexpr BlockRoutines kRoutines{prepare, multiply_row, dequantize};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(block_routines);
const BlockRoutines& block_routines() { return HWY_DYNAMIC_DISPATCH(block_routines)(); }

}  // namespace burnish::cpu::simd
#endif
