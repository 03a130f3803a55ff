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

// Goes through a block's tiles, with the offset of each pixel of a patch, and of each point in the planes.
template <int kSide>
class TileWalk {
 public:
  TileWalk(const TileBlock& block, int64_t plane_stride)
      : block_(block), next_(block.tiling.points_in({block.origin, block.tiles.begin})) {
    const int64_t columns = std::ssize(block.tiling.columns.tiles);
    image_ = block.tiles.begin / block.tiling.image_tiles();
    row_ = block.tiles.begin % block.tiling.image_tiles() / columns;
    column_ = block.tiles.begin % columns;
    for (int point = 0; point < kWinogradPoints; ++point)
      next_[point] = point * plane_stride + next_[point] * block.channels.size();
  }

  // Calls pixel(place, offset or -1 outside the image) and point(place, whether it has it, offset) for the next tile.
  template <class Pixel, class Point>
  HWY_INLINE void step(const Pixel& pixel, const Point& point) {
    const Tiling& tiling = block_.tiling;
    const TiledImages images = block_.images;
    const TiledAxis::Tile down = tiling.rows.tiles[row_];
    const TiledAxis::Tile across = tiling.columns.tiles[column_];
    const int64_t width = block_.channels.size();
    int64_t columns[kSide];
    unrolled<kSide>([&](int j) BURNISH_INLINE {
      const int64_t column = across.first + j * tiling.columns.dilation - images.pad_left;
      columns[j] = column >= 0 && column < images.width ? column * images.channels : -1;
    });
    for (int i = 0; i < kSide; ++i) {
      const int64_t row = down.first + i * tiling.rows.dilation - images.pad_top;
      const int64_t start =
          row >= 0 && row < images.height ? (image_ * images.height + row) * images.width * images.channels : -1;
      unrolled<kSide>([&](int j)
                          BURNISH_INLINE { pixel(i * kSide + j, (start | columns[j]) < 0 ? -1 : start + columns[j]); });
    }
    for (int i = 0; i < 6; ++i) {
      unrolled<6>([&](int j) BURNISH_INLINE {
        const bool has_point = down.has_point[i] && ((j > 0 && j < 5) || across.has_point[j]);
        point(i * 6 + j, has_point, next_[i * 6 + j]);
        if (has_point) next_[i * 6 + j] += width;
      });
    }
    if (++column_ < std::ssize(tiling.columns.tiles)) return;
    column_ = 0;
    if (++row_ < std::ssize(tiling.rows.tiles)) return;
    row_ = 0;
    ++image_;
  }

 private:
  const TileBlock& block_;
  PointCounts next_;
  int64_t image_, row_, column_;
};

// The planes are too many for the processor to follow.
constexpr int64_t kAhead = 32;

template <class Transform>
HWY_INLINE void transform_patches(const TileBlock& block, const float* x, const Planes to) {
  const Range channels = block.channels;
  const int64_t next_tile = 4 * block.tiling.columns.dilation * block.images.channels;
  TileWalk<Transform::kFrom> walk(block, to.stride);
  for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile) {
    const float* pixels[Transform::kFrom * Transform::kFrom];
    float* points[kWinogradPoints];
    walk.step([&](int place, int64_t at)
                  BURNISH_INLINE { pixels[place] = at < 0 ? block.zeros : x + at + channels.begin; },
              [&](int place, bool has_point, int64_t at)
                  BURNISH_INLINE { points[place] = has_point ? to.data + at : block.spare; });
    for (int64_t channel = 0; channel < channels.size(); channel += 16) {
      transform_line<Transform>(
          [&](int place, int64_t lane) BURNISH_INLINE {
            if (lane == 0) __builtin_prefetch(pixels[place] + channel + next_tile, 0, 2);
            return load(pixels[place] + channel + lane);
          },
          [&](int place, int64_t lane, V value) BURNISH_INLINE {
            if (lane == 0) __builtin_prefetch(points[place] + channel + kAhead, 1);
            store(value, points[place] + channel + lane);
          });
    }
  }
}

void transform_input(const TileBlock& block, const float* x, Planes to) { transform_patches<Input>(block, x, to); }

void transform_cotangent(const TileBlock& block, const float* dy, Planes to) {
  transform_patches<Cotangent>(block, dy, to);
}

void transform_output(const TileBlock& block, Planes from, const Finish& shared_finish, float* y) {
  const Finish finish = shared_finish.from(block.channels.begin, block.channels.begin);
  const Bounds bounds = bounds_of(finish);
  const int64_t channels = block.channels.size();
  const int64_t next_tile = 4 * block.tiling.columns.dilation * block.images.channels;
  const float* const operand = finish.gate != nullptr ? finish.gate : finish.addend;
  y += block.channels.begin;
  TileWalk<4> walk(block, from.stride);
  for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile) {
    int64_t offsets[16];
    const float* points[kWinogradPoints];
    walk.step([&](int place, int64_t at) BURNISH_INLINE { offsets[place] = at; },
              [&](int place, bool has_point, int64_t at)
                  BURNISH_INLINE { points[place] = has_point ? from.data + at : block.zeros; });
    for (int64_t channel = 0; channel < channels; channel += 16) {
      transform_line<Output>(
          [&](int place, int64_t lane) BURNISH_INLINE {
            if (lane == 0) __builtin_prefetch(points[place] + channel + kAhead);
            return load(points[place] + channel + lane);
          },
          [&](int place, int64_t lane, V value) BURNISH_INLINE {
            if (offsets[place] < 0) return;
            const int64_t at = offsets[place] + channel + lane;
            if (lane == 0) __builtin_prefetch(y + at + next_tile, 1, 2);
            if (lane == 0 && operand != nullptr) __builtin_prefetch(operand + at + next_tile, 0, 2);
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
