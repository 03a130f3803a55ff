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

struct DepthwiseRun {
  std::span<const Tap> taps;
  int64_t channels, target_step, source_step;
  const float* w;
  Finish finish;
  Bounds bounds;
};

template <int kPixels, int kVectors, class Access>
HWY_INLINE void depthwise_tile(const DepthwiseRun& run, const float* source, int64_t offset, int64_t channel,
                               Access access, float* target) {
  V sums[kPixels][kVectors];
  const auto each = [&](const auto& body) BURNISH_INLINE {
    unrolled<kPixels>([&](int p) BURNISH_INLINE { unrolled<kVectors>([&](int v) BURNISH_INLINE { body(p, v); }); });
  };
  each([&](int p, int v) BURNISH_INLINE { sums[p][v] = zero(); });
  // The window's last row is new to the cache, and its pixels are too far apart for the processor to see a pattern.
  if (!run.taps.empty()) {
    unrolled<kPixels>([&](int p) BURNISH_INLINE {
      const int64_t ahead = p + 2 * kPixels;
      __builtin_prefetch(source + run.taps.back().offset + channel + ahead * run.source_step);
      __builtin_prefetch((run.finish.gate != nullptr ? run.finish.gate : target) + offset + channel +
                         ahead * run.target_step);
    });
  }
  for (const Tap& tap : run.taps) {
    const float* x = source + tap.offset + channel;
    V w[kVectors];
    unrolled<kVectors>(
        [&](int v) BURNISH_INLINE { w[v] = access.load(run.w + tap.number * run.channels + channel + v * kLanes); });
    each([&](int p, int v) BURNISH_INLINE {
      sums[p][v] = hn::MulAdd(access.load(x + p * run.source_step + v * kLanes), w[v], sums[p][v]);
    });
  }
  each([&](int p, int v) BURNISH_INLINE {
    const int64_t at = offset + p * run.target_step + channel + v * kLanes;
    access.store(finished(sums[p][v], run.finish, run.bounds, at, channel + v * kLanes, access), target + at);
  });
}

template <int kPixels>
HWY_INLINE void depthwise_pixels(const DepthwiseRun& run, const float* source, int64_t offset, int64_t count,
                                 float* target) {
  constexpr int kVectors = kPixels > 1 ? 2 : 4;
  for (; count >= kPixels; count -= kPixels, source += kPixels * run.source_step, offset += kPixels * run.target_step) {
    int64_t channel = 0;
    for (; channel + kVectors * kLanes <= run.channels; channel += kVectors * kLanes) {
      depthwise_tile<kPixels, kVectors>(run, source, offset, channel, Whole{}, target);
    }
    for_each_vector(channel, run.channels, [&](int64_t rest, auto access) BURNISH_INLINE {
      depthwise_tile<kPixels, 1>(run, source, offset, rest, access, target);
    });
  }
  if constexpr (kPixels > 1) depthwise_pixels<kPixels / 2>(run, source, offset, count, target);
}

void depthwise(const Sweep& sweep, const float* source, const float* w, const Finish& finish, float* target) {
  for (const Run& run : sweep.runs) {
    const DepthwiseRun local{run.taps, sweep.channels, sweep.target_step, sweep.source_step,
                             w,        finish,         bounds_of(finish)};
    depthwise_pixels<4>(local, source + run.source, run.target, run.count, target);
  }
}

// Sums over a run's pixels for as many taps at once as the registers hold.
template <int kTaps>
void correlate(const Sweep& sweep, int64_t count, std::span<const Tap> taps, Range channels, const float* source,
               const float* target, float* dw) {
  const int64_t source_step = sweep.source_step;
  const int64_t target_step = sweep.target_step;
  for (; taps.size() >= kTaps; taps = taps.subspan(kTaps)) {
    int64_t offsets[kTaps];
    float* rows[kTaps];
    unrolled<kTaps>([&](int t) BURNISH_INLINE {
      offsets[t] = taps[t].offset;
      rows[t] = dw + taps[t].number * sweep.channels;
    });
    for_each_vector(channels.begin, channels.end, [&](int64_t channel, auto access) BURNISH_INLINE {
      V sums[kTaps];
      unrolled<kTaps>([&](int t) BURNISH_INLINE { sums[t] = zero(); });
      const float* x = source + channel;
      for (int64_t p = 0; p < count; ++p, x += source_step) {
        __builtin_prefetch(x + offsets[kTaps - 1] + 32);
        __builtin_prefetch(target + p * target_step + channel + 32);
        const V dy = access.load(target + p * target_step + channel);
        unrolled<kTaps>([&](int t) BURNISH_INLINE { sums[t] = hn::MulAdd(access.load(x + offsets[t]), dy, sums[t]); });
      }
      unrolled<kTaps>(
          [&](int t) BURNISH_INLINE { access.store(access.load(rows[t] + channel) + sums[t], rows[t] + channel); });
    });
  }
  if constexpr (kTaps > 1) {
    if (!taps.empty()) correlate<kTaps * 2 / 3>(sweep, count, taps, channels, source, target, dw);
  }
}

void depthwise_to_weights(const Sweep& sweep, Range channels, const float* source, const float* target, float* dw) {
  constexpr int64_t kPixels = 16;  // so that a vector's neighbours are still in the first-level cache
  for (const Run& run : sweep.runs) {
    for (int64_t p = 0; p < run.count; p += kPixels) {
      correlate<9>(sweep, HWY_MIN(kPixels, run.count - p), run.taps, channels,
                   source + run.source + p * sweep.source_step, target + run.target + p * sweep.target_step, dw);
    }
  }
}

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
  static constexpr SlidingRoutines kRoutines{depthwise, depthwise_to_weights, max_pool, sum_pool};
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
