#include "backend/cpu/simd/sliding.h"

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/sliding.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Tag> kIntegers;

// Calls body(taps, source offset, target offset, access) for each vector of each pixel.
template <class Body>
HWY_INLINE void for_each_window(const Sweep sweep, const Body& body) {
  for (const Run run : sweep.runs) {
    for (int64_t p = 0; p < run.count; ++p) {
      for_each_vector(0, sweep.channels, [&](int64_t channel, auto access) BURNISH_INLINE {
        body(run.taps, run.source + p * sweep.source_step + channel, run.target + p * sweep.target_step + channel,
             access);
      });
    }
  }
}

// Tap numbers travel through float vectors as bits.
HWY_INLINE V tap_bits(int64_t number) { return hn::BitCast(kTag, hn::Set(kIntegers, static_cast<int32_t>(number))); }

void max_pool(const Sweep& sweep, const float* source, float* target, int32_t* taps) {
  for_each_window(sweep, [&](std::span<const Tap> window, int64_t from, int64_t to, auto access) BURNISH_INLINE {
    V best = splat(-INFINITY);
    V chosen = tap_bits(window.empty() ? -1 : window[0].number);
    for (const Tap& tap : window) {
      const V value = access.load(source + from + tap.offset);
      const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
      best = hn::IfThenElse(wins, value, best);
      chosen = hn::IfThenElse(wins, tap_bits(tap.number), chosen);
    }
    access.store(best, target + to);
    access.store(chosen, reinterpret_cast<float*>(taps) + to);
  });
}

void sum_pool(const Sweep& sweep, const float* source, const int32_t* taps, bool taps_follow_source, float* target) {
  for_each_window(sweep, [&](std::span<const Tap> window, int64_t from, int64_t to, auto access) BURNISH_INLINE {
    V total = zero();
    for (const Tap& tap : window) {
      V value = access.load(source + from + tap.offset);
      if (taps != nullptr) {
        const V chosen =
            access.load(reinterpret_cast<const float*>(taps) + (taps_follow_source ? from + tap.offset : to));
        const auto matches = hn::Eq(hn::BitCast(kIntegers, chosen), hn::BitCast(kIntegers, tap_bits(tap.number)));
        value = hn::IfThenElseZero(hn::RebindMask(kTag, matches), value);
      }
      total = total + value;
    }
    access.store(total, target + to);
  });
}

}  // namespace

const SlidingRoutines& sliding_routines() {
  static constexpr SlidingRoutines kRoutines{max_pool, sum_pool};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(sliding_routines);
const SlidingRoutines& sliding_routines() { return HWY_DYNAMIC_DISPATCH(sliding_routines)(); }

}  // namespace burnish::cpu::simd
#endif
