#pragma once

#include <cstdint>

// From the forms that frozen weights are stored in to float32.
namespace burnish::cpu::simd {

/// A stretch of a row of whole numbers. Column c has the grids' entry number c / block, and entries lie `step` apart.
struct LevelRow {
  const uint8_t* bytes;  // of the whole row
  bool is_signed, has_nibbles;
  const float *scales, *zero_points;
  int64_t scale_step, zero_point_step, block;
  int64_t begin, end;
};

struct WideningRoutines {
  void (*float16)(const uint16_t* from, int64_t count, float* to);
  void (*bfloat16)(const uint16_t* from, int64_t count, float* to);

  /// With blocks of one, the steps must be 0 or 1.
  void (*levels)(const LevelRow& row, float* to);
};

const WideningRoutines& widening_routines();

}  // namespace burnish::cpu::simd
