#pragma once

#include <array>

#include "backend/cpu/simd/functions.h"
#include "backend/fused_ops.h"

namespace burnish::cpu {

/// One loop over a block of a map's elements.
struct MapStep {
  simd::BlockFunction vector = nullptr;
  double (*scalar)(const double*) = nullptr;  // where there is no vector form

  /// The values that it reads and the one that it gives, numbered as in the map.
  std::array<size_t, simd::kMostBlockOperands> sources{};
  size_t result = 0;

  /// The block of scratch that holds its result.
  size_t slot = 0;

  void run(const float* const* values, float* to, int64_t count) const;
};

/// A map as loops. Instructions that spell one of simd::Formula become one step.
struct MapProgram {
  /// `is_uniform` says of each operand whether all its elements are one.
  MapProgram(const backend::FusedMap& map, const std::vector<bool>& is_uniform);

  std::vector<MapStep> steps;
  size_t slots = 0;
};

}  // namespace burnish::cpu
