#include "backend/cpu/simd/winograd.h"

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. These two round several times less than 1 and 2 do,
// and their powers are exact in float32.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

// One over each point's Lagrange polynomial at that point.
constexpr float kScale0 = 1 / (kA2 * kB2);
constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));

HWY_INLINE V plus(V x, float factor, V y) { return hn::MulAdd(splat(factor), y, x); }

struct Input {
  static constexpr int kFrom = 6, kTo = 6;
  static HWY_INLINE void apply(const V* x, V* y) {
    y[0] = plus(plus(x[4], -(kA2 + kB2), x[2]), kA2 * kB2, x[0]);
    y[5] = plus(plus(x[5], -(kA2 + kB2), x[3]), kA2 * kB2, x[1]);
    const V even_a = plus(x[4], -kB2, x[2]);
    const V odd_a = plus(x[3], -kB2, x[1]);
    y[1] = plus(even_a, kA, odd_a);
    y[2] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    const V even_b = plus(x[4], -kA2, x[2]);
    const V odd_b = plus(x[3], -kA2, x[1]);
    y[3] = plus(even_b, kB, odd_b);
    y[4] = hn::NegMulAdd(splat(kB), odd_b, even_b);
  }
};

struct Output {
  static constexpr int kFrom = 6, kTo = 4;
  static HWY_INLINE void apply(const V* x, V* y) {
    const V even_a = x[1] + x[2];
    const V odd_a = x[1] - x[2];
    const V even_b = x[3] + x[4];
    const V odd_b = x[3] - x[4];
    y[0] = x[0] + even_a + even_b;
    y[1] = plus(splat(kA) * odd_a, kB, odd_b);
    y[2] = plus(splat(kA2) * even_a, kB2, even_b);
    y[3] = plus(plus(x[5], kA2 * kA, odd_a), kB2 * kB, odd_b);
  }
};

struct Cotangent {
  static constexpr int kFrom = 4, kTo = 6;
  static HWY_INLINE void apply(const V* x, V* y) {
    const V even_a = plus(x[0], kA2, x[2]);
    const V odd_a = plus(x[1], kA2, x[3]);
    const V even_b = plus(x[0], kB2, x[2]);
    const V odd_b = plus(x[1], kB2, x[3]);
    y[0] = x[0];
    y[1] = plus(even_a, kA, odd_a);
    y[2] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    y[3] = plus(even_b, kB, odd_b);
    y[4] = hn::NegMulAdd(splat(kB), odd_b, even_b);
    y[5] = x[3];
  }
};

struct Filter {
  static constexpr int kFrom = 3, kTo = 6;
  static HWY_INLINE void apply(const V* x, V* y) {
    const V even_a = plus(splat(kScaleA) * x[0], kScaleA * kA2, x[2]);
    const V even_b = plus(splat(kScaleB) * x[0], kScaleB * kB2, x[2]);
    y[0] = splat(kScale0) * x[0];
    y[1] = plus(even_a, kScaleA * kA, x[1]);
    y[2] = hn::NegMulAdd(splat(kScaleA * kA), x[1], even_a);
    y[3] = plus(even_b, kScaleB * kB, x[1]);
    y[4] = hn::NegMulAdd(splat(kScaleB * kB), x[1], even_b);
    y[5] = x[2];
  }
};

struct FilterAdjoint {
  static constexpr int kFrom = 6, kTo = 3;
  static HWY_INLINE void apply(const V* x, V* y) {
    const V even_a = x[1] + x[2];
    const V even_b = x[3] + x[4];
    y[0] = plus(plus(splat(kScale0) * x[0], kScaleA, even_a), kScaleB, even_b);
    y[1] = plus(splat(kScaleA * kA) * (x[1] - x[2]), kScaleB * kB, x[3] - x[4]);
    y[2] = plus(plus(x[5], kScaleA * kA2, even_a), kScaleB * kB2, even_b);
  }
};

// Applies a transform along both axes of a patch, for the channels of one cache line, so that each line is touched
// once. read(place, lane) and write(place, lane, value) number a patch's places row by row.
template <class Transform, class Read, class Write>
HWY_INLINE void transform_line(const Read& read, const Write& write) {
  constexpr int kFrom = Transform::kFrom;
  constexpr int kTo = Transform::kTo;
  constexpr int kVectors = 16 / kLanes;
  V half[kVectors][kTo][kFrom];
  for (int column = 0; column < kFrom; ++column) {
    unrolled<kVectors>([&](int v) BURNISH_INLINE {
      V x[kFrom];
      V y[kTo];
      unrolled<kFrom>([&](int row) BURNISH_INLINE { x[row] = read(row * kFrom + column, v * kLanes); });
      Transform::apply(x, y);
      unrolled<kTo>([&](int row) BURNISH_INLINE { half[v][row][column] = y[row]; });
    });
  }
  for (int row = 0; row < kTo; ++row) {
    V y[kVectors][kTo];
    unrolled<kVectors>([&](int v) BURNISH_INLINE { Transform::apply(half[v][row], y[v]); });
    unrolled<kTo>([&](int column) BURNISH_INLINE {
      unrolled<kVectors>([&](int v) BURNISH_INLINE { write(row * kTo + column, v * kLanes, y[v][column]); });
    });
  }
}

// The offset of each pixel of a tile's patch, or -1 outside the image.
template <int kSide>
HWY_INLINE void locate_patch(const Tiling& tiling, int64_t tile, int64_t* offsets) {
  const int64_t image = tile / (tiling.tile_rows * tiling.tile_columns);
  const int64_t top = tile / tiling.tile_columns % tiling.tile_rows * 4 - tiling.pad_top;
  const int64_t left = tile % tiling.tile_columns * 4 - tiling.pad_left;
  for (int64_t row = top; row < top + kSide; ++row) {
    for (int64_t column = left; column < left + kSide; ++column) {
      const bool inside = row >= 0 && row < tiling.height && column >= 0 && column < tiling.width;
      *offsets++ = inside ? ((image * tiling.height + row) * tiling.width + column) * tiling.channels : -1;
    }
  }
}

template <class Transform>
HWY_INLINE void transform_patches(const Tiling& tiling, const float* x, const float* zeros, Range tiles, Range channels,
                                  const Planes to) {
  constexpr int kPixels = Transform::kFrom * Transform::kFrom;
  float* target = to.data;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    int64_t offsets[kPixels];
    const float* pixels[kPixels];
    locate_patch<Transform::kFrom>(tiling, tile, offsets);
    for (int i = 0; i < kPixels; ++i) pixels[i] = offsets[i] < 0 ? zeros : x + offsets[i];
    for (int64_t channel = channels.begin; channel < channels.end; channel += 16, target += 16) {
      transform_line<Transform>(
          [&](int place, int64_t lane) BURNISH_INLINE { return load(pixels[place] + channel + lane); },
          [&](int place, int64_t lane, V value) BURNISH_INLINE { store(value, target + place * to.stride + lane); });
    }
  }
}

void transform_input(const Tiling& tiling, const float* x, const float* zeros, Range tiles, Planes to) {
  transform_patches<Input>(tiling, x, zeros, tiles, {0, tiling.channels}, to);
}

void transform_cotangent(const Tiling& tiling, const float* dy, const float* zeros, Range tiles, Range channels,
                         Planes to) {
  transform_patches<Cotangent>(tiling, dy, zeros, tiles, channels, to);
}

void transform_output(const Tiling& tiling, Planes from, Range tiles, Range channels, const Finish& shared_finish,
                      float* y) {
  const Finish finish = shared_finish;
  const Bounds bounds = bounds_of(finish);
  const float* source = from.data;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    int64_t offsets[16];
    locate_patch<4>(tiling, tile, offsets);
    for (int64_t channel = channels.begin; channel < channels.end; channel += 16, source += 16) {
      transform_line<Output>([&](int place, int64_t lane)
                                 BURNISH_INLINE { return load(source + place * from.stride + lane); },
                             [&](int place, int64_t lane, V value) BURNISH_INLINE {
                               if (offsets[place] < 0) return;
                               const int64_t at = offsets[place] + channel + lane;
                               store(finished(value, finish, bounds, at, channel + lane, Whole{}), y + at);
                             });
    }
  }
}

void transform_filters(Planes from, int64_t count, Planes to) {
  for (int64_t i = 0; i < count; i += 16) {
    transform_line<Filter>([&](int place, int64_t lane) BURNISH_INLINE { return load(from[place] + i + lane); },
                           [&](int place, int64_t lane, V value)
                               BURNISH_INLINE { store(value, to[place] + i + lane); });
  }
}

void gather_filters(Planes from, int64_t rows, int64_t channels, int64_t row_stride, const float* addend, Planes to) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t channel = 0; channel < channels; channel += 16) {
      transform_line<FilterAdjoint>([&](int place, int64_t lane)
                                        BURNISH_INLINE { return load(from[place] + row * channels + channel + lane); },
                                    [&](int place, int64_t lane, V value) BURNISH_INLINE {
                                      const int64_t at = place * to.stride + row * row_stride + channel + lane;
                                      store(addend != nullptr ? value + load(addend + at) : value, to.data + at);
                                    });
    }
  }
}

}  // namespace

const WinogradRoutines& winograd_routines() {
  static constexpr WinogradRoutines kRoutines{transform_input, transform_output, transform_cotangent, transform_filters,
                                              gather_filters};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(winograd_routines);
const WinogradRoutines& winograd_routines() { return HWY_DYNAMIC_DISPATCH(winograd_routines)(); }

}  // namespace burnish::cpu::simd
#endif
