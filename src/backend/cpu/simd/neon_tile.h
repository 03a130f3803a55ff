#pragma once

// The inner loops of gemm.cpp's tile on Arm, where a multiply-add can take one factor from any lane of a register.
// Six rows of four vectors of sums, six vectors of A and two of B fill the 32 registers.
#ifdef __aarch64__

#include <arm_neon.h>

#include <algorithm>

#include "backend/cpu/simd/vectors-inl.h"
#include "core/topology.h"

namespace burnish::cpu::simd::HWY_NAMESPACE::neon {

/// Calls body.operator()<0>() and so on, for what must be a constant, such as a lane.
template <int kCount, class Body>
HWY_INLINE void for_each_constant(const Body& body) {
  if constexpr (kCount > 0) {
    for_each_constant<kCount - 1>(body);
    body.template operator()<kCount - 1>();
  }
}

// As an intrinsic, GCC takes the lane out into a register of its own, or copies the sum.
template <int kLane>
HWY_INLINE void add_product(V& sum, V b, V a) {
  asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(b.raw), "w"(a.raw), "i"(kLane));
}

/// Adds `steps` steps to the sums, in order. A step is a[row][at] times a row of `b`, which is left at the next row.
template <int kRows, int kVectors>
HWY_INLINE void add_steps(V (&sums)[kRows][kVectors], const float* const (&a)[kRows], int64_t at, int64_t a_step,
                          const float*& b, int64_t b_step, int64_t steps) {
  // `factor` gives the vector that holds a row's element, and `lane` its place there.
  const auto add_step = [&](const auto& factor, auto lane) BURNISH_INLINE {
    unrolled<kVectors>([&](int v) BURNISH_INLINE {
      const V column = load(b + v * kLanes);
      for_each_constant<kRows>(
          [&]<int kRow>() BURNISH_INLINE { add_product<decltype(lane)()(kRow)>(sums[kRow][v], column, factor(kRow)); });
    });
    b += b_step;
  };
  V held[kRows];
  const auto of_row = [&](int r) BURNISH_INLINE { return held[r]; };

  if (a_step == 1) {
    // A load takes four steps of a row.
    for (; steps >= kLanes; steps -= kLanes, at += kLanes) {
      unrolled<kRows>([&](int r) BURNISH_INLINE { held[r] = load(a[r] + at); });
      for_each_constant<kLanes>([&]<int kStep>() BURNISH_INLINE { add_step(of_row, [](int) { return kStep; }); });
    }
  } else if constexpr (kRows == 6) {
    // A is transposed, so two loads take a step of every row. They overlap, to read nothing past the last.
    bool are_neighbours = true;
    unrolled<kRows>([&](int r) BURNISH_INLINE { are_neighbours &= a[r] == a[0] + r; });
    for (const float* from = a[0] + at; are_neighbours && steps > 0; --steps, from += a_step) {
      const V low = load(from), high = load(from + 2);
      add_step([&](int r) BURNISH_INLINE { return r < 4 ? low : high; }, [](int r) { return r < 4 ? r : r - 2; });
    }
  }
  for (; steps > 0; --steps, at += a_step) {
    // A plain load of one float leaves the multipliers alone, and one that repeats it does not.
    unrolled<kRows>([&](int r) BURNISH_INLINE { asm("ldr %s0, %1" : "=w"(held[r].raw) : "m"(a[r][at])); });
    add_step(of_row, [](int) { return 0; });
  }
}

/// The floats in a block of B: half of a core's second-level cache, within these bounds.
inline int64_t block_floats(int64_t least, int64_t most) {
  constexpr int64_t kSmallCache = int64_t{256} << 10;
  static const int64_t bytes = cache_share(2).value_or(kSmallCache) / 2;
  return std::clamp<int64_t>(bytes / int64_t{sizeof(float)}, least, most);
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE::neon

#endif
