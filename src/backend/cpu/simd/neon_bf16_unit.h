#pragma once

// Multiplies bfloat16 numbers on Arm. In assembly, since all else is built for ARMv8.0.
#ifdef __aarch64__

#include "backend/cpu/simd/bf16_units-inl.h"
#include "backend/cpu/simd/neon_tile.h"

namespace burnish::cpu::simd::HWY_NAMESPACE {

struct NeonBf16Unit {
  static HWY_INLINE Halves rounded(V first, V second) {
    Halves result;
    asm(".arch_extension bf16\n bfcvtn %0.4h, %1.4s\n bfcvtn2 %0.8h, %2.4s"
        : "=&w"(result.raw)
        : "w"(first.raw), "w"(second.raw));
    return result;
  }

  HWY_NOINLINE void multiply(const TileProduct& tile) const {
    for (int64_t column = 0; column < tile.columns; column += kVectors * kLanes) {
      for (int64_t row = 0; row < tile.rows; row += kRows) multiply_part(tile, row, column);
    }
  }

 private:
  static constexpr int kRows = 4, kVectors = 4;

  // A load takes four pairs of a row. Both operands are padded with zeros to a multiple of that.
  static HWY_INLINE void multiply_part(const TileProduct& tile, int64_t row, int64_t column) {
    V sums[kRows][kVectors];
    const auto each = [&](const auto& body) BURNISH_INLINE {
      unrolled<kVectors>([&](int v) BURNISH_INLINE { unrolled<kRows>([&](int r) BURNISH_INLINE { body(r, v); }); });
    };
    each([&](int r, int v) BURNISH_INLINE { sums[r][v] = zero(); });
    const Pair* a = tile.a + row * kStripStride;
    const Pair* b = tile.b + column;
    for (const Pair* end = a + tile.pairs; a < end; a += kLanes, b += kLanes * kSide) {
      neon::for_each_constant<kLanes>([&]<int kPair>() BURNISH_INLINE {
        each([&](int r, int v) BURNISH_INLINE {
          const Pairs of_row = hn::LoadU(kPairTag, a + r * kStripStride);
          const Pairs of_columns = hn::LoadU(kPairTag, b + kPair * kSide + v * kLanes);
          asm(".arch_extension bf16\n bfdot %0.4s, %1.8h, %2.2h[%3]"
              : "+w"(sums[r][v].raw)
              : "w"(of_columns.raw), "w"(of_row.raw), "i"(kPair));
        });
      });
    }
    float* to = tile.sums + row * kSide + column;
    each([&](int r, int v) BURNISH_INLINE { store(sums[r][v], to + r * kSide + v * kLanes); });
  }
};

}  // namespace burnish::cpu::simd::HWY_NAMESPACE

#endif
