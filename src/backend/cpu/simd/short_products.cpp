#include "backend/cpu/simd/short_products.h"

#include <cstring>

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/short_products.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2

constexpr hn::Repartition<int16_t, Tag> kShortTag;
using Shorts = hn::Vec<decltype(kShortTag)>;
constexpr int64_t kWidth = 2 * kLanes;

// Calls write(i, row i of B^T times the six).
template <class Read, class Write>
HWY_INLINE void spread_six(const Read& read, const Write& write) {
  const Shorts d1 = read(1), d2 = read(2), d3 = read(3), d4 = read(4);
  const Shorts even = d4 - hn::ShiftLeft<2>(d2), odd = d3 - hn::ShiftLeft<2>(d1);
  const Shorts near_even = d4 - d2, near_odd = d3 - d1;
  write(0, hn::ShiftLeft<2>(read(0) - d2) + near_even);
  write(1, even + odd);
  write(2, even - odd);
  write(3, near_even + hn::ShiftLeft<1>(near_odd));
  write(4, near_even - hn::ShiftLeft<1>(near_odd));
  write(5, read(5) - d3 - hn::ShiftLeft<2>(near_odd));
}

// The same for A^T. The weights of the last place lack a factor of four, which would not fit.
template <class Read, class Write>
HWY_INLINE void gather_four(const Read& read, const Write& write) {
  const Sums m1 = read(1), m2 = read(2), m3 = read(3), m4 = read(4);
  const Sums sum = m1 + m2, difference = m1 - m2, far_sum = m3 + m4, far_difference = m3 - m4;
  write(0, read(0) + sum + far_sum);
  write(1, difference + hn::ShiftLeft<1>(far_difference));
  write(2, sum + hn::ShiftLeft<2>(far_sum));
  write(3, difference + hn::ShiftLeft<3>(far_difference) + hn::ShiftLeft<2>(read(5)));
}

void transform_levels(const LevelWindows& windows, int64_t channels, int16_t* transformed) {
  constexpr hn::Rebind<uint8_t, decltype(kShortTag)> kNarrow;
  const int64_t down = windows.taps[6], across = windows.taps[1], place = windows.pixel_count * channels;
  for (int64_t window = 0; window < windows.pixel_count; ++window) {
    for (int64_t j = 0; j < channels; j += kWidth) {
      const uint8_t* from = windows.pixels[window] + j;
      int16_t* to = transformed + window * channels + j;
      Shorts half[6][6];
      for (int x = 0; x < 6; ++x, from += across) {
        spread_six([&](int y) BURNISH_INLINE { return hn::PromoteTo(kShortTag, hn::LoadU(kNarrow, from + y * down)); },
                   [&](int y, Shorts value) BURNISH_INLINE { half[y][x] = value; });
      }
      for (int y = 0; y < 6; ++y, to += 6 * place) {
        spread_six([&](int x) BURNISH_INLINE { return half[y][x]; },
                   [&](int x, Shorts value) BURNISH_INLINE { hn::StoreU(value, kShortTag, to + x * place); });
      }
    }
  }
}

// A step of the tile is two 16-bit numbers here. Both are in assembly for the reasons that integer_units.cpp gives.
template <bool kHasVnni>
struct ShortDot {
  static HWY_INLINE Sums add(Sums sums, Levels levels, Weights weights) {
    if constexpr (!kHasVnni) {
      Sums pairs;
      asm("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0"
          : "+v"(sums.raw), "=&v"(pairs.raw)
          : "v"(levels.raw), "v"(weights.raw));
    } else if constexpr (HWY_TARGET == HWY_AVX2) {
      asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(levels.raw), "x"(weights.raw));
    } else {
      asm volatile("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(levels.raw), "v"(weights.raw));
    }
    return sums;
  }
};

// Takes as many whole tiles as there are, and leaves the rest to lower ones.
template <class Dot, int kVectors, int kRows = 6>
HWY_INLINE void multiply_rows(const int16_t* a, int64_t rows, int64_t depth, const int16_t* panel, const int32_t* start,
                              int32_t* c) {
  for (; rows >= kRows; rows -= kRows, a += kRows * depth, c += kRows * kWidth) {
    IntegerTile<Dot, kRows, kVectors> tile;
    unrolled<kRows>([&](int r) BURNISH_INLINE { tile.rows[r] = reinterpret_cast<const uint8_t*>(a + r * depth); });
    tile.start(start);
    const auto* b = reinterpret_cast<const int8_t*>(panel);
    for (int64_t at = 0; at != 2 * depth; at += 2 * kQuad, b += 2 * kWidth * kQuad) {
      tile.add_step(at, b);
      tile.add_step(at + kQuad, b + kWidth * kQuad);
    }
    tile.each([&](Sums& sum, int r, int64_t j) BURNISH_INLINE { hn::StoreU(sum, kSumTag, c + r * kWidth + j); });
  }
  if constexpr (kRows > 1) multiply_rows<Dot, kVectors, std::max(kRows - 2, 1)>(a, rows, depth, panel, start, c);
}

void widen(const uint8_t* levels, int64_t count, int16_t* shorts) {
  int64_t i = 0;
  const auto widen_by = [&](auto tag) BURNISH_INLINE {
    constexpr int64_t kCount = hn::MaxLanes(tag);
    for (; i + kCount <= count; i += kCount) {
      hn::StoreU(hn::PromoteTo(tag, hn::LoadU(hn::Rebind<uint8_t, decltype(tag)>(), levels + i)), tag, shorts + i);
    }
  };
  widen_by(kShortTag);
  widen_by(hn::FixedTag<int16_t, kQuad>());
}

template <class Dot>
void multiply_shorts(const ShortStrip& strip) {
  HWY_ALIGN int32_t start[kWidth];
  for (int64_t j = 0; j < kWidth; j += kLanes) {
    hn::Store(hn::LoadU(kSumTag, strip.column_sums + j) * hn::Set(kSumTag, -strip.zero_point), kSumTag, start + j);
  }
  if (strip.columns <= kLanes) {
    return multiply_rows<Dot, 1>(strip.levels, strip.rows, strip.depth, strip.panel, start, strip.sums);
  }
  multiply_rows<Dot, 2>(strip.levels, strip.rows, strip.depth, strip.panel, start, strip.sums);
}

template <class Dot>
void multiply_places(const int16_t* transformed, int64_t windows, int64_t channels, const int16_t* panel,
                     int32_t* products) {
  static constexpr int32_t kZeros[kWidth] = {};
  for (int64_t place = 0; place < kWinogradPlaces; ++place) {
    multiply_rows<Dot, 2>(transformed + place * windows * channels, windows, channels,
                          panel + place * channels * kWidth, kZeros, products + place * windows * kWidth);
  }
}

void transform_products(const int32_t* products, int64_t windows, const int32_t* start, int32_t* sums) {
  // 576 is 9 times 2^6.
  constexpr int32_t kInverseOfNine = 954437177;
  constexpr int kTwos = 6;
  const int64_t place = windows * kWidth;
  for (int64_t at = 0; at < place; at += kLanes) {
    const int32_t* from = products + at;
    int32_t* to = sums + at / kWidth * 4 * kWidth + at % kWidth;
    const Sums first = hn::ShiftLeft<kTwos>(hn::LoadU(kSumTag, start + at % kWidth));
    Sums half[4][6];
    for (int x = 0; x < 6; ++x, from += place) {
      gather_four([&](int y) BURNISH_INLINE { return hn::LoadU(kSumTag, from + 6 * y * place); },
                  [&](int y, Sums value) BURNISH_INLINE { half[y][x] = value; });
    }
    for (int y = 0; y < 4; ++y, to += 4 * place) {
      gather_four([&](int x) BURNISH_INLINE { return half[y][x]; },
                  [&](int x, Sums value) BURNISH_INLINE {
                    const Sums sum = hn::ShiftRight<kTwos>(value * hn::Set(kSumTag, kInverseOfNine) + first);
                    hn::StoreU(sum, kSumTag, to + x * kWidth);
                  });
    }
  }
}

// As with the units, VNNI must first agree with the instructions that it replaces.
bool has_sound_vnni() {
  if (simd::integer_units().front()->name != "vnni") return false;
  const Sums start = hn::Iota(kSumTag, INT32_MAX - kLanes);
  const Levels levels = hn::Iota(kLevelTag, 100);
  const Weights weights = hn::Iota(kWeightTag, -20);
  return hn::AllTrue(kSumTag,
                     hn::Eq(ShortDot<true>::add(start, levels, weights), ShortDot<false>::add(start, levels, weights)));
}

template <class Dot>
constexpr ShortRoutines kRoutines{
    kWidth, widen, multiply_shorts<Dot>, transform_levels, multiply_places<Dot>, transform_products};

const ShortRoutines* short_routines() {
  return has_sound_vnni() ? &kRoutines<ShortDot<true>> : &kRoutines<ShortDot<false>>;
}

#else

const ShortRoutines* short_routines() { return nullptr; }

#endif

}  // namespace
}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(short_routines);
const ShortRoutines* short_routines() { return HWY_DYNAMIC_DISPATCH(short_routines)(); }

}  // namespace burnish::cpu::simd
#endif
