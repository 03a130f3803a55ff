#pragma once

#include <cstdint>

#include "backend/cpu/simd/gemm.h"

// The transforms of Winograd's F(4x4, 3x3), which turn a convolution into 36 matrix products with a quarter of the
// multiplications. Channel counts are multiples of 16.
namespace burnish::cpu::simd {

constexpr int64_t kWinogradPoints = 36;

/// Channels-last images cut into tiles, four pixels apart, numbered across the batch.
struct Tiling {
  int64_t height, width, channels;
  int64_t tile_rows, tile_columns;
  int64_t pad_top = 0, pad_left = 0;
};

/// One matrix per point of the transform.
struct Planes {
  float* data;
  int64_t stride;
  float* operator[](int64_t point) const { return data + point * stride; }
};

/// Where tiles and channels are given, each plane is [tiles][channels].
struct WinogradRoutines {
  /// From 6x6 patches. `zeros` is a pixel of padding.
  void (*transform_input)(const Tiling& tiling, const float* x, const float* zeros, Range tiles, Planes to);

  /// To 4x4 patches.
  void (*transform_output)(const Tiling& tiling, Planes from, Range tiles, Range channels, const Finish& finish,
                           float* y);

  /// The adjoint of `transform_output`.
  void (*transform_cotangent)(const Tiling& tiling, const float* dy, const float* zeros, Range tiles, Range channels,
                              Planes to);

  /// From nine planes of `count` floats.
  void (*transform_filters)(Planes from, int64_t count, Planes to);

  /// Its adjoint: from planes of [rows][channels] to nine of [rows][row_stride], plus `addend` if that is given.
  void (*gather_filters)(Planes from, int64_t rows, int64_t channels, int64_t row_stride, const float* addend,
                         Planes to);
};

const WinogradRoutines& winograd_routines();

}  // namespace burnish::cpu::simd
