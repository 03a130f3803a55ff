#pragma once

#include <vector>

#include "backend/cpu/simd/sliding.h"

// Depthwise convolutions, and those whose groups are too narrow for a matrix product, a tile of pixels of one row at a
// time. Neighbouring pixels' windows overlap, so each of the source's columns is loaded once for all the taps that
// meet it. Offsets count floats. Weights are [vector of channels][tap][channel of the source's group][lane].
namespace burnish::cpu::simd {

/// A tile computes this many pixels. One with three taps or more and no stride may have one fewer.
constexpr int kDepthwisePixels = 8;

/// What a tile needs of scratch for each row of the source and each run of taps.
constexpr int64_t kDepthwisePointers = 20;

/// Consecutive taps of a window's row. Pixel p and tap k meet column `p * stride + k`.
struct TapRun {
  int64_t source, weights;  // of the first column and the first tap

  /// A bit for each column that lies inside the source.
  uint32_t columns;
};

struct DepthwiseTile {
  int64_t target, pixels;
  int taps, stride;  // in each run
  int64_t column_step;

  /// The part of the target that it fetches for a later tile.
  int64_t target_ahead;

  std::vector<TapRun> runs;

  /// It stands for this many, side by side.
  int64_t repeats = 1;
};

/// What all rows of the target have in common.
struct DepthwiseColumns {
  int64_t group_width, vector_weights, pixel_step, tap_step;
  std::vector<DepthwiseTile> tiles;
  std::vector<float> zeros;  // a pixel of padding
};

/// Some channels of one row of the target: whole vectors, or else less than one, with runs of one tap.
struct DepthwiseRow {
  const DepthwiseColumns& columns;
  Range channels;

  /// The rows of the source that it reads, in order. Each number is the offset of that row's weights.
  std::span<const Tap> lines;
  const float* source;
  const float** scratch;
};

struct DepthwiseRoutines {
  /// A group's width must divide this, or be a multiple of it. Only depthwise channels may end in a ragged vector.
  int64_t lanes;

  /// The length of the runs into which a row of `taps` is cut.
  int (*run_length)(int64_t taps, int64_t stride, int64_t group_width);

  void (*apply)(const DepthwiseRow& row, const float* w, const Finish& finish, float* target);
  void (*add_to_weights)(const DepthwiseRow& row, const float* target, float* dw);
};

const DepthwiseRoutines& depthwise_routines();

}  // namespace burnish::cpu::simd
