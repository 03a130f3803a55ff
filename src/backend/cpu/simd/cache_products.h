#pragma once

#include "backend/cpu/simd/gemm.h"

namespace burnish::cpu::simd {

/// Products of a few rows with a cache, which they read once and in order. They compute some columns of C, as
/// GemmRoutines::multiply does. A's rows are dense, and there is one segment.
struct CacheRoutines {
  /// B's columns lie together.
  void (*times_keys)(const Gemm& gemm, const GemmOperands& operands, Range columns);

  /// B's rows do.
  void (*times_values)(const Gemm& gemm, const GemmOperands& operands, Range columns);
};

const CacheRoutines& cache_routines();

}  // namespace burnish::cpu::simd
