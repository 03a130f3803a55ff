#pragma once

#include <cstdint>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/simd/finish.h"

namespace burnish::cpu::simd {

/// Offsets from a table, or evenly spaced if there is none.
struct Offsets {
  int64_t stride = 0;
  const int64_t* table = nullptr;

  int64_t operator[](int64_t i) const { return table != nullptr ? table[i] : i * stride; }
};

/// C[i, j] = the sum over segments s and steps k < depth of
///     a[a_rows[i] + a_segments[s] + k * a_step] * b[b_segments[s] + k * b_step + j * b_column],
/// stored at c[c_rows[i] + j]. With tables, a convolution in any direction is one such product, and needs no im2col.
struct Gemm {
  int64_t m = 0, n = 0, segments = 1, depth = 0;
  Offsets a_rows, a_segments, b_segments, c_rows;
  int64_t a_step = 1, b_step = 0, b_column = 1;
};

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

struct GemmOperands {
  const float* a;
  const float* b;
  float* c;
  Finish finish;

  /// If set, `b` is what `pack` made from all its columns.
  bool is_packed = false;

  /// What `b` will be in the next product of the same shape, if it is packed and the caller knows.
  const float* next_b = nullptr;
};

/// The tile rows and the scratch of the float32 routines.
constexpr int64_t kTileRows = 6;
constexpr int64_t kGemmScratch = 80 * 1024;

struct GemmRoutines {
  bool is_bf16;

  /// The rows of a register tile.
  int64_t tile_rows;

  /// The columns of a register tile, and of a packed panel.
  int64_t panel_width;

  /// What one thread's `multiply` needs.
  int64_t scratch_floats;

  /// The size of a packed panel, for a sum of this many steps in all.
  int64_t (*panel_floats)(int64_t steps);

  /// Computes a rectangle of C, whose first column is a multiple of the panel width.
  void (*multiply)(const Gemm& gemm, const GemmOperands& operands, Range rows, Range columns, float* scratch);

  /// Writes columns of B as panels. In float32 that is [panel][segment][step][panel_width], padded with zeros.
  void (*pack)(const Gemm& gemm, const float* b, Range columns, float* packed);
};

const GemmRoutines& gemm_routines();
const GemmRoutines& bf16_gemm_routines(Bf16Unit unit);

}  // namespace burnish::cpu::simd
