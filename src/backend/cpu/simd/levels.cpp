#include "backend/cpu/simd/levels.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/levels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<int32_t, Tag> kWords;
constexpr hn::Repartition<int16_t, Tag> kHalves;
constexpr hn::Repartition<uint8_t, Tag> kBytes;
constexpr hn::Rebind<uint8_t, decltype(kHalves)> kBytesOfPair;
constexpr hn::Rebind<uint8_t, Tag> kBytesOfVector;
using Words = hn::Vec<decltype(kWords)>;
using Bytes = hn::Vec<decltype(kBytes)>;

// Levels are made two vectors at a time.
constexpr int64_t kPair = 2 * kLanes;
constexpr int64_t kByteLanes = 4 * kLanes;

HWY_INLINE Words load_words(const int32_t* from) { return hn::LoadU(kWords, from); }
HWY_INLINE Words widened(const uint8_t* from) { return hn::PromoteTo(kWords, hn::LoadU(kBytesOfVector, from)); }

// Adding this leaves a small number, rounded, in the low bits.
constexpr float kRounder = 0x1.8p23F;
constexpr int32_t kRounderBits = 0x4B400000;

struct Rounder {
  V low, high;
  Words excess;

  HWY_INLINE explicit Rounder(const LevelRounding& rounding)
      : low(splat(static_cast<float>(rounding.low - rounding.zero_point))),
        high(splat(static_cast<float>(rounding.high - rounding.zero_point))),
        excess(hn::Set(kWords, kRounderBits - rounding.zero_point)) {}

  HWY_INLINE Words level(V x) const {
    // On x86, Max gives its second operand for a NaN.
    const V above = HWY_ARCH_X86 ? hn::Max(x, low) : hn::IfThenElse(hn::Gt(x, low), x, low);
    return hn::BitCast(kWords, hn::Min(above, high) + splat(kRounder)) - excess;
  }
  HWY_INLINE auto pair(V first, V second) const {
    return hn::DemoteTo(kBytesOfPair, hn::OrderedDemote2To(kHalves, level(first), level(second)));
  }
};

// The first `count` elements of a row, followed by zeros.
template <class T, int64_t kSize>
struct PaddedCopy {
  T elements[kSize] = {};
  PaddedCopy(const T* from, int64_t count) { std::copy_n(from, count, elements); }
};

void sums_to_floats(const SumBlock& given, float* y, int64_t y_step) {
  const SumBlock block = given;
  for_each_vector(0, block.columns, [&](int64_t j, auto access) BURNISH_INLINE {
    const V scale = access.load(block.scales + j);
    const V bias = access.load(block.bias + j);
    for (int64_t r = 0; r < block.rows; ++r) {
      const V sum = hn::ConvertTo(kTag, load_words(block.sums + r * block.step + j));
      access.store(hn::MulAdd(sum, scale, bias), y + r * y_step + j);
    }
  });
}

void sums_to_levels(const SumBlock& given, const LevelRounding& rounding, uint8_t* y, int64_t y_step) {
  const SumBlock block = given;
  const Rounder rounder(rounding);
  const auto by_rows = [&](int64_t j, const float* scales, const float* bias, const auto& write) BURNISH_INLINE {
    const V factors[] = {load(scales), load(scales + kLanes)};
    const V terms[] = {load(bias), load(bias + kLanes)};
    for (int64_t r = 0; r < block.rows; ++r) {
      const auto number = [&](int v) BURNISH_INLINE {
        const Words sum = load_words(block.sums + r * block.step + j + v * kLanes);
        return hn::MulAdd(hn::ConvertTo(kTag, sum), factors[v], terms[v]);
      };
      write(rounder.pair(number(0), number(1)), y + r * y_step + j);
    }
  };
  int64_t j = 0;
  for (; j + kPair <= block.columns; j += kPair) {
    by_rows(j, block.scales + j, block.bias + j,
            [](auto levels, uint8_t* to) BURNISH_INLINE { hn::StoreU(levels, kBytesOfPair, to); });
  }
  if (const int64_t left = block.columns - j; left > 0) {
    const PaddedCopy<float, kPair> scales(block.scales + j, left);
    const PaddedCopy<float, kPair> bias(block.bias + j, left);
    by_rows(j, scales.elements, bias.elements,
            [&](auto levels, uint8_t* to) BURNISH_INLINE { hn::StoreN(levels, kBytesOfPair, to, left); });
  }
}

void subtract_products(int32_t* sums, int64_t step, int64_t rows, const int32_t* row_factors,
                       const int32_t* column_factors) {
  for (int64_t r = 0; r < rows; ++r, sums += step) {
    const Words factor = hn::Set(kWords, row_factors[r * step]);
    for (int64_t j = 0; j < step; j += kLanes) {
      hn::StoreU(load_words(sums + j) - factor * load_words(column_factors + j), kWords, sums + j);
    }
  }
}

// Interleaving works within blocks of 16 bytes. So of four vectors of sums, each has four channels of each block.
int64_t depthwise_place(int64_t channel) {
  const int64_t within = channel % kByteLanes;
  return channel - within + within % 16 / 4 * kLanes + within / 16 * 4 + within % 4;
}

template <int kBlock = 0>
HWY_INLINE void store_blocks(Words sums, int32_t* to) {
  hn::StoreU(hn::ExtractBlock<kBlock>(sums), hn::Full128<int32_t>(), to + 16 * kBlock);
  if constexpr (4 * (kBlock + 1) < kLanes) store_blocks<kBlock + 1>(sums, to);
}

template <int kPixels>
HWY_INLINE void depthwise_tile(const LevelWindows& windows, int64_t pixel, int64_t channel, const int16_t* weights,
                               const int32_t* start, int32_t* to) {
  Words sums[kPixels][4];
  const uint8_t* pixels[kPixels];
  unrolled<kPixels>([&](int p) BURNISH_INLINE {
    pixels[p] = windows.pixels[pixel + p] + channel;
    unrolled<4>([&](int v) BURNISH_INLINE { sums[p][v] = load_words(start + v * kLanes); });
  });
  const Bytes zeros = hn::Zero(kBytes);
  for (int64_t tap = 0; tap < windows.tap_count; tap += 2, weights += 2 * kWidestIntegerPanel) {
    const int64_t at = windows.taps[tap], next = windows.taps[std::min(tap + 1, windows.tap_count - 1)];
    unrolled<kPixels>([&](int p) BURNISH_INLINE {
      const Bytes first = hn::LoadU(kBytes, pixels[p] + at), second = hn::LoadU(kBytes, pixels[p] + next);
      const Bytes halves[] = {hn::InterleaveLower(kBytes, first, second), hn::InterleaveUpper(kBytes, first, second)};
      unrolled<4>([&](int v) BURNISH_INLINE {
        const Bytes pairs = v % 2 == 0 ? hn::InterleaveLower(kBytes, halves[v / 2], zeros)
                                       : hn::InterleaveUpper(kBytes, halves[v / 2], zeros);
        sums[p][v] = sums[p][v] + hn::WidenMulPairwiseAdd(kWords, hn::BitCast(kHalves, pairs),
                                                          hn::LoadU(kHalves, weights + v * kPair));
      });
    });
  }
  unrolled<kPixels>([&](int p) BURNISH_INLINE {
    unrolled<4>([&](int v)
                    BURNISH_INLINE { store_blocks(sums[p][v], to + (pixel + p) * kWidestIntegerPanel + 4 * v); });
  });
}

void depthwise(const LevelWindows& given, int64_t channel, int64_t channels, const DepthwiseFilters& filters,
               int32_t* sums) {
  const LevelWindows windows = given;
  for (int64_t j = 0; j < channels; j += kByteLanes) {
    HWY_ALIGN int32_t start[kByteLanes];
    for (int64_t i = 0; i < kByteLanes; i += kLanes) {
      hn::Store(load_words(filters.sums + j + i) * hn::Set(kWords, -filters.zero_point), kWords, start + i);
    }
    const int16_t* weights = filters.weights + 2 * j;
    int64_t pixel = 0;
    for (; pixel + 2 <= windows.pixel_count; pixel += 2) {
      depthwise_tile<2>(windows, pixel, channel + j, weights, start, sums + j);
    }
    if (pixel < windows.pixel_count) depthwise_tile<1>(windows, pixel, channel + j, weights, start, sums + j);
  }
}

void max_pool(const LevelWindows& given, int64_t channels, uint8_t* y) {
  const LevelWindows windows = given;
  for (int64_t pixel = 0; pixel < windows.pixel_count; ++pixel, y += channels) {
    for (int64_t j = 0; j < channels; j += kByteLanes) {
      const uint8_t* x = windows.pixels[pixel] + j;
      Bytes most = hn::Zero(kBytes);
      for (int64_t tap = 0; tap < windows.tap_count; ++tap) {
        most = hn::Max(most, hn::LoadU(kBytes, x + windows.taps[tap]));
      }
      hn::StoreN(most, kBytes, y + j, channels - j);
    }
  }
}

void quantize(const float* x, int64_t count, float divisor, const LevelRounding& rounding, uint8_t* y) {
  const Rounder rounder(rounding);
  const auto pair_at = [&](const float* from) BURNISH_INLINE {
    return rounder.pair(load(from) / splat(divisor), load(from + kLanes) / splat(divisor));
  };
  int64_t i = 0;
  for (; i + kPair <= count; i += kPair) hn::StoreU(pair_at(x + i), kBytesOfPair, y + i);
  if (i < count)
    hn::StoreN(pair_at(PaddedCopy<float, kPair>(x + i, count - i).elements), kBytesOfPair, y + i, count - i);
}

void look_up(const uint8_t* table, const uint8_t* x, int64_t count, uint8_t* y) {
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // A shuffle looks up 16 entries, and gives zero for a negative index. So in each half of the table, a level meets the
  // rows up to its own, and each row holds its difference from the one before.
  constexpr int kRow = 16, kRows = 8;
  constexpr hn::RebindToSigned<decltype(kBytes)> kSigned;
  Bytes rows[2 * kRows];
  for (int row = 0; row < 2 * kRows; ++row) {
    const Bytes before = row % kRows == 0 ? hn::Zero(kBytes) : hn::LoadDup128(kBytes, table + (row - 1) * kRow);
    rows[row] = hn::Xor(hn::LoadDup128(kBytes, table + row * kRow), before);
  }
  for (; i + kByteLanes <= count; i += kByteLanes) {
    const auto levels = hn::BitCast(kSigned, hn::LoadU(kBytes, x + i));
    auto index = hn::And(levels, hn::Set(kSigned, INT8_MAX));
    auto lower = hn::Zero(kSigned);
    auto upper = lower;
    unrolled<kRows>([&](int row) BURNISH_INLINE {
      lower = hn::Xor(lower, hn::TableLookupBytesOr0(rows[row], index));
      upper = hn::Xor(upper, hn::TableLookupBytesOr0(rows[kRows + row], index));
      index = index - hn::Set(kSigned, kRow);
    });
    hn::StoreU(hn::BitCast(kBytes, hn::IfNegativeThenElse(levels, upper, lower)), kBytes, y + i);
  }
#endif
  for (; i < count; ++i) y[i] = table[x[i]];
}

template <bool kMultiplies>
void combine_as(ScaledLevels a, ScaledLevels b, int64_t rows, int64_t count, const LevelRounding& rounding,
                uint8_t* y) {
  const Rounder rounder(rounding);
  const auto number = [&](const uint8_t* left, const uint8_t* right) BURNISH_INLINE {
    const V p = hn::ConvertTo(kTag, widened(left)) - splat(a.zero_point);
    const V q = hn::ConvertTo(kTag, widened(right)) - splat(b.zero_point);
    return kMultiplies ? p * q * splat(a.scale * b.scale) : hn::MulAdd(p, splat(a.scale), q * splat(b.scale));
  };
  const auto pair_at = [&](const uint8_t* left, const uint8_t* right) BURNISH_INLINE {
    return rounder.pair(number(left, right), number(left + kLanes, right + kLanes));
  };
  for (; rows > 0; --rows, a.levels += a.step, b.levels += b.step, y += count) {
    int64_t i = 0;
    for (; i + kPair <= count; i += kPair) hn::StoreU(pair_at(a.levels + i, b.levels + i), kBytesOfPair, y + i);
    if (i == count) continue;
    const PaddedCopy<uint8_t, kPair> left(a.levels + i, count - i);
    const PaddedCopy<uint8_t, kPair> right(b.levels + i, count - i);
    hn::StoreN(pair_at(left.elements, right.elements), kBytesOfPair, y + i, count - i);
  }
}

void combine(bool multiplies, const ScaledLevels& a, const ScaledLevels& b, int64_t rows, int64_t count,
             const LevelRounding& rounding, uint8_t* y) {
  (multiplies ? combine_as<true> : combine_as<false>)(a, b, rows, count, rounding, y);
}

template <int kVectors>
HWY_INLINE int64_t sum_vectors(const uint8_t* x, int64_t rows, int64_t step, int64_t j, int64_t end, int32_t start,
                               float* y) {
  for (; j + kVectors * kLanes <= end; j += kVectors * kLanes) {
    Words sums[kVectors];
    unrolled<kVectors>([&](int v) BURNISH_INLINE { sums[v] = hn::Set(kWords, start); });
    for (int64_t r = 0; r < rows; ++r) {
      unrolled<kVectors>([&](int v) BURNISH_INLINE { sums[v] = sums[v] + widened(x + r * step + j + v * kLanes); });
    }
    unrolled<kVectors>([&](int v) BURNISH_INLINE { store(hn::ConvertTo(kTag, sums[v]), y + j + v * kLanes); });
  }
  return j;
}

void sum_rows(const uint8_t* x, int64_t rows, int64_t step, int64_t columns, int32_t zero_point, float* y) {
  const auto start = static_cast<int32_t>(-rows * zero_point);
  int64_t j = sum_vectors<4>(x, rows, step, 0, columns, start, y);
  for (j = sum_vectors<1>(x, rows, step, j, columns, start, y); j < columns; ++j) {
    int32_t sum = start;
    for (int64_t r = 0; r < rows; ++r) sum += x[r * step + j];
    y[j] = static_cast<float>(sum);
  }
}

HWY_INLINE float round_block(const float* x, uint8_t* levels) {
  constexpr int32_t kMagnitude = INT32_MAX;
  // Below this, the scale's reciprocal would overflow.
  constexpr float kSmallest = 1e-30F;
  // As integers, NaNs are the largest magnitudes.
  Words bits = hn::Zero(kWords);
  unrolled<kScaledBlock / kLanes>([&](int v) BURNISH_INLINE {
    bits = hn::Max(bits, hn::And(hn::BitCast(kWords, load(x + v * kLanes)), hn::Set(kWords, kMagnitude)));
  });
  const V most = hn::BitCast(kTag, hn::MaxOfLanes(kWords, bits));
  const V factor = splat(INT8_MAX) / hn::Max(most, splat(kSmallest));
  const auto level = [&](int v) BURNISH_INLINE {
    const V rounded = hn::MulAdd(load(x + v * kLanes), factor, splat(kRounder));
    return hn::BitCast(kWords, rounded) - hn::Set(kWords, kRounderBits + INT8_MIN);
  };
  unrolled<kScaledBlock / kByteLanes>([&](int i) BURNISH_INLINE {
    const auto first = hn::OrderedDemote2To(kHalves, level(4 * i), level(4 * i + 1));
    const auto second = hn::OrderedDemote2To(kHalves, level(4 * i + 2), level(4 * i + 3));
    hn::StoreU(hn::OrderedDemote2To(kBytes, first, second), kBytes, levels + i * kByteLanes);
  });
  const float largest = hn::GetLane(most);
  return std::isfinite(largest) ? std::max(largest, kSmallest) * (1.0F / INT8_MAX) : NAN;
}

void round_blocks(const float* x, int64_t count, uint8_t* levels, float* scales) {
  int64_t i = 0;
  for (; i + kScaledBlock <= count; i += kScaledBlock) *scales++ = round_block(x + i, levels + i);
  if (i < count) *scales = round_block(PaddedCopy<float, kScaledBlock>(x + i, count - i).elements, levels + i);
}

void finish_totals(const float* totals, int64_t step, int64_t rows, int64_t columns, const Finish& given, float* y,
                   int64_t y_step) {
  const Finish finish = given;
  const Bounds bounds = bounds_of(finish);
  for_each_vector(0, columns, [&](int64_t j, auto access) BURNISH_INLINE {
    for (int64_t r = 0; r < rows; ++r) {
      const int64_t offset = r * y_step + j;
      access.store(finished(load(totals + r * step + j), finish, bounds, offset, j, access), y + offset);
    }
  });
}

}  // namespace

const LevelRoutines& level_routines() {
  static constexpr LevelRoutines kRoutines{sums_to_floats,  sums_to_levels, subtract_products, depthwise,
                                           depthwise_place, max_pool,       quantize,          look_up,
                                           combine,         sum_rows,       round_blocks,      finish_totals};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(level_routines);
const LevelRoutines& level_routines() { return HWY_DYNAMIC_DISPATCH(level_routines)(); }

}  // namespace burnish::cpu::simd
#endif
