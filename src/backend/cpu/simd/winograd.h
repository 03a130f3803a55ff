#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backend/cpu/simd/gemm.h"

// The transforms of Winograd's F(4x4, 3x3), which turn a convolution into 36 matrix products with a quarter of the
// multiplications. Channel counts are multiples of 16.
namespace burnish::cpu::simd {

constexpr int64_t kWinogradPoints = 36;

/// One axis of the result, cut into tiles. Under a dilation, a tile takes every so many pixels.
///
/// Of the six points on an axis, the first serves only a tile's first pixel, and the last only its last. So a tile that
/// hangs over an edge leaves that point out.
struct TiledAxis {
  struct Tile {
    int64_t first;  // which may be negative
    std::array<bool, 6> has_point;
  };

  TiledAxis(int64_t length, int64_t dilation);

  /// How many of the first `count` tiles have each point.
  std::array<int64_t, 6> points_in(int64_t count) const;

  int64_t dilation;
  std::vector<Tile> tiles;
};

using PointCounts = std::array<int64_t, kWinogradPoints>;

/// The tiles of a batch, numbered row by row and image by image.
struct Tiling {
  TiledAxis rows, columns;

  int64_t image_tiles() const { return std::ssize(rows.tiles) * std::ssize(columns.tiles); }

  /// How many of these tiles have each point.
  PointCounts points_in(Range tiles) const;
};

/// Channels-last images that tiles read or write.
struct TiledImages {
  int64_t height, width, channels;
  int64_t pad_top = 0, pad_left = 0;
};

/// Some tiles and channels of those. Each plane is [tiles that have its point][channels], from tile `origin` on.
struct TileBlock {
  const Tiling& tiling;
  const TiledImages& images;
  Range tiles, channels;
  int64_t origin;

  /// A pixel of padding, and room for one that nobody reads.
  const float* zeros;
  float* spare;
};

/// One matrix per point of the transform.
struct Planes {
  float* data;
  int64_t stride;
  float* operator[](int64_t point) const { return data + point * stride; }
};

struct WinogradRoutines {
  /// From 6x6 patches.
  void (*transform_input)(const TileBlock& block, const float* x, Planes to);

  /// To 4x4 patches.
  void (*transform_output)(const TileBlock& block, Planes from, const Finish& finish, float* y);

  /// The adjoint of `transform_output`.
  void (*transform_cotangent)(const TileBlock& block, const float* dy, Planes to);

  /// From nine planes of `count` floats.
  void (*transform_filters)(Planes from, int64_t count, Planes to);

  /// Its adjoint: from planes of [rows][channels] to nine of [rows][row_stride], plus `addend` if that is given.
  void (*gather_filters)(Planes from, int64_t rows, int64_t channels, int64_t row_stride, const float* addend,
                         Planes to);
};

const WinogradRoutines& winograd_routines();

}  // namespace burnish::cpu::simd
