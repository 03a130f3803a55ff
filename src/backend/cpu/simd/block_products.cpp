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
void prepare(const BlockPanels& panels, const float* x, int64_t depth, float* prepared) {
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

template <int kBits>
void multiply_levels(const BlockPanels& panels, const float* panel, const float* x, float* y) {
  constexpr int kEach = 32 / kBits;
  constexpr int64_t kAhead = 512;  // floats; the hardware's prefetcher stops at each page
  const auto each_vector = [](const auto& body) BURNISH_INLINE { unrolled<kPanelVectors>(body); };
  each_vector([&](int v) BURNISH_INLINE { store(zero(), y + v * kLanes); });
  for (int64_t block = 0; block < panels.blocks; ++block) {
    const float* scales = panel;
    __builtin_prefetch(panel + kAhead);
    __builtin_prefetch(panel + kAhead + 16);
    const V negated_total = splat(-*x++);
    V sums[kPanelVectors];
    each_vector([&](int v) BURNISH_INLINE {
      sums[v] =
          negated_total * (panels.has_zero_points ? load(scales + kBlockPanel + v * kLanes) : splat(panels.zero_point));
    });
    panel += panels.header_rows() * kBlockPanel;
    for (int64_t left = panels.block; left > 0; left -= kEach, x += kEach, panel += kBlockPanel) {
      __builtin_prefetch(panel + kAhead);
      __builtin_prefetch(panel + kAhead + 16);
      Words words[kPanelVectors];
      each_vector([&](int v) BURNISH_INLINE { words[v] = load_words(panel + v * kLanes); });
      unrolled<kEach>([&](int place) BURNISH_INLINE {
        const V input = splat(x[place]);
        each_vector([&](int v) BURNISH_INLINE {
          sums[v] = hn::MulAdd(level_in_place<kBits>(words[v], place), input, sums[v]);
        });
      });
    }
    each_vector([&](int v) BURNISH_INLINE {
      store(hn::MulAdd(sums[v], load(scales + v * kLanes), load(y + v * kLanes)), y + v * kLanes);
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

void multiply_row(const BlockPanels& panels, const float* panel, const float* prepared, float* y) {
  (panels.bits == 4 ? multiply_levels<4> : multiply_levels<8>)(panels, panel, prepared, y);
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
