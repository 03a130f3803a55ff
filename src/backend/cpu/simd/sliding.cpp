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

// Calls body<vectors>(taps, source offset, target offset, access) for a few vectors of each pixel at a time.
template <class Body>
HWY_INLINE void for_each_window(const Sweep sweep, const Body& body) {
  constexpr int kVectors = 4;
  for (const Run run : sweep.runs) {
    for (int64_t p = 0; p < run.count; ++p) {
      const int64_t from = run.source + p * sweep.source_step;
      const int64_t to = run.target + p * sweep.target_step;
      int64_t channel = 0;
      for (; channel + kVectors * kLanes <= sweep.channels; channel += kVectors * kLanes)
        body.template operator()<kVectors>(run.taps, from + channel, to + channel, Whole{});
      for_each_vector(channel, sweep.channels, [&](int64_t rest, auto access) BURNISH_INLINE {
        body.template operator()<1>(run.taps, from + rest, to + rest, access);
      });
    }
  }
}

// Tap numbers travel through float vectors as bits.
HWY_INLINE V tap_bits(int64_t number) { return hn::BitCast(kTag, hn::Set(kIntegers, static_cast<int32_t>(number))); }

void max_pool(const Sweep& sweep, const float* source, float* target, int32_t* taps) {
  for_each_window(sweep,
                  [=]<int kVectors>(std::span<const Tap> window, int64_t from, int64_t to, auto access) BURNISH_INLINE {
                    V best[kVectors], chosen[kVectors];
                    unrolled<kVectors>([&](int v) BURNISH_INLINE {
                      best[v] = splat(-INFINITY);
                      chosen[v] = tap_bits(window.empty() ? -1 : window[0].number);
                    });
                    for (const Tap tap : window) {
                      unrolled<kVectors>([&](int v) BURNISH_INLINE {
                        const V value = access.load(source + from + tap.offset + v * kLanes);
                        const auto wins = hn::Or(hn::Gt(value, best[v]), hn::IsNaN(value));
                        best[v] = hn::IfThenElse(wins, value, best[v]);
                        chosen[v] = hn::IfThenElse(wins, tap_bits(tap.number), chosen[v]);
                      });
                    }
                    unrolled<kVectors>([&](int v) BURNISH_INLINE {
                      access.store(best[v], target + to + v * kLanes);
                      access.store(chosen[v], reinterpret_cast<float*>(taps) + to + v * kLanes);
                    });
                  });
}

void sum_pool(const Sweep& sweep, const float* source, const int32_t* taps, bool taps_follow_source, float* target) {
  for_each_window(
      sweep, [=]<int kVectors>(std::span<const Tap> window, int64_t from, int64_t to, auto access) BURNISH_INLINE {
        V totals[kVectors];
        unrolled<kVectors>([&](int v) BURNISH_INLINE { totals[v] = zero(); });
        for (const Tap tap : window) {
          const int64_t choice = taps_follow_source ? from + tap.offset : to;
          unrolled<kVectors>([&](int v) BURNISH_INLINE {
            V value = access.load(source + from + tap.offset + v * kLanes);
            if (taps != nullptr) {
              const V chosen = access.load(reinterpret_cast<const float*>(taps) + choice + v * kLanes);
              const auto matches = hn::Eq(hn::BitCast(kIntegers, chosen), hn::BitCast(kIntegers, tap_bits(tap.number)));
              value = hn::IfThenElseZero(hn::RebindMask(kTag, matches), value);
            }
            totals[v] = totals[v] + value;
          });
        }
        unrolled<kVectors>([&](int v) BURNISH_INLINE { access.store(totals[v], target + to + v * kLanes); });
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
