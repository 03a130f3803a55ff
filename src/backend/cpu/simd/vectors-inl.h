// Included once for each instruction set, so the guard toggles.
#if defined(BURNISH_SIMD_VECTORS) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_VECTORS
#undef BURNISH_SIMD_VECTORS
#else
#define BURNISH_SIMD_VECTORS
#endif

#include <hwy/highway.h>

#include <cmath>

#include "backend/cpu/simd/finish.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using V = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

HWY_INLINE V splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE V zero() { return hn::Zero(kTag); }
HWY_INLINE V load(const float* from) { return hn::LoadU(kTag, from); }
HWY_INLINE void store(V value, float* to) { hn::StoreU(value, kTag, to); }

// Access to a whole vector, and to the ragged end of a row.
struct Whole {
  HWY_INLINE V load(const float* from) const { return hn::LoadU(kTag, from); }
  HWY_INLINE void store(V value, float* to) const { hn::StoreU(value, kTag, to); }
  HWY_INLINE V padded(V value, V) const { return value; }
};
struct Ragged {
  size_t count;
  HWY_INLINE V load(const float* from) const { return hn::LoadN(kTag, from, count); }
  HWY_INLINE void store(V value, float* to) const { hn::StoreN(value, kTag, to, count); }
  HWY_INLINE V padded(V value, V filler) const { return hn::IfThenElse(hn::FirstN(kTag, count), value, filler); }
};

/// Calls body(index, access) for each vector of [begin, end).
template <class Body>
HWY_INLINE void for_each_vector(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes <= end; begin += kLanes) body(begin, Whole{});
  if (begin < end) body(begin, Ragged{static_cast<size_t>(end - begin)});
}

/// Calls body(0) ... body(kCount - 1) with no loop, so that arrays of vectors stay in registers.
template <int kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}
#define BURNISH_INLINE __attribute__((always_inline))

/// These two keep a NaN in `x`.
#if HWY_ARCH_X86  // whose minimum and maximum give the second operand unless the first is beyond it
HWY_INLINE V at_least(V x, V low) { return hn::Max(low, x); }
HWY_INLINE V at_most(V x, V high) { return hn::Min(high, x); }
#else
HWY_INLINE V at_least(V x, V low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
HWY_INLINE V at_most(V x, V high) { return hn::IfThenElse(hn::Gt(x, high), high, x); }
#endif

/// An epilogue's bounds as vectors.
struct Bounds {
  V low, high;

  HWY_INLINE V clamp(V x) const { return at_most(at_least(x, low), high); }
  HWY_INLINE V gate(V x, V y) const { return hn::IfThenZeroElse(hn::Or(hn::Le(y, low), hn::Ge(y, high)), x); }
};

// An infinite bound is no bound, and nothing compares true with NaN.
HWY_INLINE Bounds bounds_of(const Finish& finish) {
  return {splat(finish.low == -INFINITY ? NAN : finish.low), splat(finish.high == INFINITY ? NAN : finish.high)};
}

template <class Access>
HWY_INLINE V finished(V x, const Finish& finish, const Bounds& bounds, int64_t offset, int64_t channel, Access access) {
  if (finish.bias != nullptr) x = x + access.load(finish.bias + channel);
  if (finish.addend != nullptr) x = x + access.load(finish.addend + offset);
  if (finish.clamps) return bounds.clamp(x);
  return finish.gate != nullptr ? bounds.gate(x, access.load(finish.gate + offset)) : x;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
