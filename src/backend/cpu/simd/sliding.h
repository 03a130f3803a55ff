#pragma once

#include <cstdint>
#include <span>

#include "backend/cpu/simd/gemm.h"

namespace burnish::cpu::simd {

struct Tap {
  int64_t offset;  // in the source, from the run's own
  int64_t number;  // in the window
};

/// Evenly spaced pixels of one row whose windows have the same taps inside the source. Offsets count floats.
struct Run {
  int64_t target, source, count;
  std::span<const Tap> taps;
};

/// Runs within one channels-last image.
struct Sweep {
  std::span<const Run> runs;
  int64_t channels, target_step, source_step;
};

/// Windows that treat each channel alone.
struct SlidingRoutines {
  void (*max_pool)(const Sweep& sweep, const float* source, float* target, int32_t* taps);

  /// If `taps` is given, only the tap that it names counts. It is laid out as the source or as the target.
  void (*sum_pool)(const Sweep& sweep, const float* source, const int32_t* taps, bool taps_follow_source,
                   float* target);
};

const SlidingRoutines& sliding_routines();

}  // namespace burnish::cpu::simd
