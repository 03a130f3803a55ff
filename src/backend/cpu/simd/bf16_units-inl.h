// The three ways to multiply bfloat16 numbers. Included once for each instruction set, so the guard toggles.
#if defined(BURNISH_SIMD_BF16_UNITS) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_BF16_UNITS
#undef BURNISH_SIMD_BF16_UNITS
#else
#define BURNISH_SIMD_BF16_UNITS
#endif

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {

/// Two bfloat16 numbers, from consecutive steps of a sum.
using Pair = uint32_t;
constexpr hn::RebindToUnsigned<Tag> kPairTag;
constexpr hn::Repartition<uint16_t, Tag> kHalfTag;
using Pairs = hn::Vec<decltype(kPairTag)>;
using Halves = hn::Vec<decltype(kHalfTag)>;

/// The rows of A in a strip, and the columns of B in a panel.
constexpr int64_t kSide = 32;

/// Operands are padded with zeros to a multiple of this many pairs: one row of an AMX register.
constexpr int64_t kChunkPairs = 16;

/// Of a strip's rows. It is no power of two, so that they fall in different cache sets.
constexpr int64_t kStripStride = 256 + kChunkPairs;

/// sums[row][column] = a[row][pair] . b[pair][column]. Rows and columns past those counted may be read and written.
struct TileProduct {
  const Pair* a;
  const Pair* b;
  int64_t rows, columns, pairs;
  float* sums;
};

template <class Unit, int kVectors>
HWY_INLINE void multiply_in_vectors(const TileProduct& tile, int64_t column) {
  constexpr int kRows = HWY_REGISTERS / 4;
  for (int64_t row = 0; row < tile.rows; row += kRows) {
    V sums[kRows][kVectors];
    const auto each = [&](const auto& body) BURNISH_INLINE {
      unrolled<kRows>([&](int r) BURNISH_INLINE { unrolled<kVectors>([&](int v) BURNISH_INLINE { body(r, v); }); });
    };
    each([&](int r, int v) BURNISH_INLINE { sums[r][v] = zero(); });
    const Pair* a = tile.a + row * kStripStride;
    const Pair* b = tile.b + column;
    for (const Pair* end = a + tile.pairs; a < end; ++a, b += kSide) {
      each([&](int r, int v) BURNISH_INLINE {
        sums[r][v] =
            Unit::add_products(sums[r][v], hn::Set(kPairTag, a[r * kStripStride]), hn::LoadU(kPairTag, b + v * kLanes));
      });
    }
    float* to = tile.sums + row * kSide + column;
    each([&](int r, int v) BURNISH_INLINE { store(sums[r][v], to + r * kSide + v * kLanes); });
  }
}

template <class Unit>
HWY_INLINE void multiply_in_vectors(const TileProduct& tile) {
  int64_t column = 0;
  for (; tile.columns - column > kLanes; column += 2 * kLanes) multiply_in_vectors<Unit, 2>(tile, column);
  if (column < tile.columns) multiply_in_vectors<Unit, 1>(tile, column);
}

/// Float32 instructions on rounded operands. A unit is held by one thread, for the length of a product.
struct EmulatedUnit {
  static HWY_INLINE Halves rounded(V first, V second) {
    return hn::BitCast(kHalfTag, hn::OrderedDemote2To(hn::Repartition<hwy::bfloat16_t, Tag>(), first, second));
  }
  static HWY_INLINE V add_products(V sum, Pairs a, Pairs b) {
    const auto low = [](Pairs x) BURNISH_INLINE { return hn::BitCast(kTag, hn::ShiftLeft<16>(x)); };
    const auto high = [](Pairs x) BURNISH_INLINE { return hn::BitCast(kTag, x & hn::Set(kPairTag, 0xFFFF0000U)); };
    return hn::MulAdd(low(a), low(b), hn::MulAdd(high(a), high(b), sum));
  }
  HWY_INLINE void multiply(const TileProduct& tile) const { multiply_in_vectors<EmulatedUnit>(tile); }
};

// These instructions are written in assembly. The intrinsics would need one more build of this file, and GCC's for AMX
// do not tell the optimiser which memory they read.
#if HWY_TARGET == HWY_AVX3

struct Avx512Unit {
  static HWY_INLINE Halves rounded(V first, V second) {
    Halves result;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(result.raw) : "v"(first.raw), "v"(second.raw));
    return result;
  }
  static HWY_INLINE V add_products(V sum, Pairs a, Pairs b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
  HWY_INLINE void multiply(const TileProduct& tile) const { multiply_in_vectors<Avx512Unit>(tile); }
};

/// Registers 0 to 3 hold the four quarters of the sums, 4 and 5 the halves of A, and 6 and 7 those of B.
class AmxUnit {
 public:
  AmxUnit() {
    struct alignas(64) Configuration {
      uint8_t palette = 1;
      uint8_t reserved[15] = {};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Configuration kConfiguration;
    asm volatile("ldtilecfg %0" : : "m"(kConfiguration));
  }
  AmxUnit(const AmxUnit&) = delete;
  AmxUnit& operator=(const AmxUnit&) = delete;

  // Otherwise every context switch would save the registers' 8 KB.
  ~AmxUnit() { asm volatile("tilerelease"); }

  static HWY_INLINE Halves rounded(V first, V second) { return Avx512Unit::rounded(first, second); }

  HWY_INLINE void multiply(const TileProduct& tile) const {
    if (tile.rows > kHalf) return tile.columns > kHalf ? multiply<true, true>(tile) : multiply<true, false>(tile);
    return tile.columns > kHalf ? multiply<false, true>(tile) : multiply<false, false>(tile);
  }

 private:
  static constexpr int64_t kHalf = kSide / 2;

  template <int kTo>
  static HWY_INLINE void load_a(const Pair* from) {
    asm volatile("tileloadd (%1,%2), %%tmm%c0" : : "i"(kTo), "r"(from), "r"(kStripStride * 4) : "memory");
  }
  // The hint lets B stream past without pushing A out of the first-level cache.
  template <int kTo>
  static HWY_INLINE void load_b(const Pair* from) {
    asm volatile("tileloaddt1 (%1,%2), %%tmm%c0" : : "i"(kTo), "r"(from), "r"(kSide * 4) : "memory");
  }
  template <int kSums, int kA, int kB>
  static HWY_INLINE void add_product() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kA), "i"(kB));
  }
  template <int kFrom>
  static HWY_INLINE void save(float* to) {
    asm volatile("tilestored %%tmm%c0, (%1,%2)" : : "i"(kFrom), "r"(to), "r"(kSide * 4) : "memory");
  }

  template <bool kTall, bool kWide>
  static HWY_INLINE void multiply(const TileProduct& tile) {
    asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
    const Pair* a = tile.a;
    const Pair* b = tile.b;
    for (const Pair* end = a + tile.pairs; a < end; a += kChunkPairs, b += kChunkPairs * kSide) {
      load_a<4>(a);
      load_b<6>(b);
      add_product<0, 4, 6>();
      if constexpr (kWide) {
        load_b<7>(b + kHalf);
        add_product<1, 4, 7>();
      }
      if constexpr (kTall) {
        load_a<5>(a + kHalf * kStripStride);
        add_product<2, 5, 6>();
      }
      if constexpr (kTall && kWide) add_product<3, 5, 7>();
    }
    save<0>(tile.sums);
    if constexpr (kWide) save<1>(tile.sums + kHalf);
    if constexpr (kTall) save<2>(tile.sums + kHalf * kSide);
    if constexpr (kTall && kWide) save<3>(tile.sums + kHalf * kSide + kHalf);
  }
};

#endif

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
