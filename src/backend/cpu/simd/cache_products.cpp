#include "backend/cpu/simd/cache_products.h"

#include <algorithm>

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/cache_products.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kPositionsAtOnce = 4;

// Calls body.operator()<count>(first) on runs of positions, and fetches `width` floats of each later one.
template <class Body>
HWY_INLINE void for_positions(Range positions, const float* rows, int64_t stride, int64_t width, const Body& body) {
  constexpr int64_t kAhead = 12, kLineFloats = 16;
  int64_t first = positions.begin;
  for (; first + kPositionsAtOnce <= positions.end; first += kPositionsAtOnce) {
    for (int64_t later = first + kAhead; later < first + kAhead + kPositionsAtOnce; ++later) {
      for (int64_t i = 0; i < width; i += kLineFloats) __builtin_prefetch(rows + later * stride + i);
    }
    body.template operator()<kPositionsAtOnce>(first);
  }
  for (; first < positions.end; ++first) body.template operator()<1>(first);
}

void times_keys(const Gemm& gemm, const GemmOperands& operands, Range columns) {
  const int64_t stride = gemm.b_column;
  for_positions(columns, operands.b, stride, gemm.depth, [&]<int kCount>(int64_t first) BURNISH_INLINE {
    const float* keys = operands.b + first * stride;
    for (int64_t row = 0; row < gemm.m; ++row) {
      const float* query = operands.a + row * gemm.a_rows.stride;
      V sums[kCount];
      unrolled<kCount>([&](int j) BURNISH_INLINE { sums[j] = zero(); });
      for_each_vector(0, gemm.depth, [&](int64_t i, auto access) BURNISH_INLINE {
        const V part = access.load(query + i);
        unrolled<kCount>(
            [&](int j) BURNISH_INLINE { sums[j] = hn::MulAdd(part, access.load(keys + j * stride + i), sums[j]); });
      });
      float* scores = operands.c + row * gemm.c_rows.stride + first;
      unrolled<kCount>([&](int j) BURNISH_INLINE { scores[j] = hn::ReduceSum(kTag, sums[j]); });
    }
  });
}

void times_values(const Gemm& gemm, const GemmOperands& operands, Range columns) {
  const int64_t stride = gemm.b_step;
  for (int64_t row = 0; row < gemm.m; ++row)
    std::fill_n(operands.c + row * gemm.c_rows.stride + columns.begin, columns.size(), 0.0F);
  const auto add = [&]<int kCount>(int64_t first) BURNISH_INLINE {
    const float* values = operands.b + first * stride;
    for (int64_t row = 0; row < gemm.m; ++row) {
      V weights[kCount];
      unrolled<kCount>([&](int j)
                           BURNISH_INLINE { weights[j] = splat(operands.a[row * gemm.a_rows.stride + first + j]); });
      float* sums = operands.c + row * gemm.c_rows.stride;
      for_each_vector(columns.begin, columns.end, [&](int64_t i, auto access) BURNISH_INLINE {
        V sum = access.load(sums + i);
        unrolled<kCount>(
            [&](int j) BURNISH_INLINE { sum = hn::MulAdd(weights[j], access.load(values + j * stride + i), sum); });
        access.store(sum, sums + i);
      });
    }
  };
  for_positions({0, gemm.depth}, operands.b + columns.begin, stride, columns.size(), add);
}

}  // namespace

const CacheRoutines& cache_routines() {
  static constexpr CacheRoutines kRoutines{times_keys, times_values};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(cache_routines);
const CacheRoutines& cache_routines() { return HWY_DYNAMIC_DISPATCH(cache_routines)(); }

}  // namespace burnish::cpu::simd
#endif
