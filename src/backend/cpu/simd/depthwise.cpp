#include "backend/cpu/simd/depthwise.h"

#include <algorithm>
#include <bit>

#include "backend/cpu/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {
namespace {

// Each of these gives the vectors that the channels from `channel` on read from a pixel: one for each member of their
// group. They call body(member, read), where read(pixel, shift) is that vector of a shifted pixel.
template <class Access>
struct OwnChannel {
  Access access;

  template <class Body>
  HWY_INLINE void for_each_member(int64_t channel, const Body& body) const {
    body(0, [&](const float* pixel, int64_t shift) BURNISH_INLINE { return access.load(pixel + (shift + channel)); });
  }
};

struct GroupsInVector {
  static constexpr Whole access{};
  int64_t width;

  template <class Body>
  HWY_INLINE void for_each_member(int64_t channel, const Body& body) const {
    const hn::RebindToSigned<Tag> integers;
    const auto firsts = hn::And(hn::Iota(integers, 0), hn::Set(integers, static_cast<int32_t>(-width)));
    for (int32_t member = 0; member < width; ++member) {
      const auto lanes = firsts + hn::Set(integers, member);
      body(member, [&](const float* pixel, int64_t shift) BURNISH_INLINE {
        const V values = load(pixel + (shift + channel));
#if HWY_TARGET == HWY_AVX2  // where a shuffle within each half is the faster, and no group spans both
        return V{_mm256_permutevar_ps(values.raw, lanes.raw)};
#else
        return hn::TableLookupLanes(values, hn::IndicesFromVec(kTag, lanes));
#endif
      });
    }
  }
};

struct VectorInGroup {
  static constexpr Whole access{};
  int64_t width;

  template <class Body>
  HWY_INLINE void for_each_member(int64_t channel, const Body& body) const {
    const int64_t first = static_cast<uint32_t>(channel) / static_cast<uint32_t>(width) * width;
    for (int64_t member = 0; member < width; ++member) {
      body(member,
           [&](const float* pixel, int64_t shift) BURNISH_INLINE { return splat(pixel[shift + first + member]); });
    }
  }
};

// A tile's view of the source, as a line of pointers for each of its rows and runs: the weights, then the columns.
template <int kPixelCount, int kTapCount, int kStride>
class Lines {
 public:
  static constexpr int kPixels = kPixelCount, kTaps = kTapCount;
  static constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
  static_assert(1 + kColumns <= kDepthwisePointers);

  HWY_INLINE Lines(const DepthwiseRow& row, const DepthwiseTile& tile, const float* w)
      : begin(row.scratch), end(row.scratch) {
    const float* const zeros = row.columns.zeros.data();
    const int64_t step = tile.column_step;
    unrolled<kStride>([&](int i) BURNISH_INLINE { ahead_[i] = zeros; });
    for (const TapRun run : tile.runs) {
      for (const Tap line : row.lines) {
        const float* x = row.source + run.source + line.offset;
        ahead_[0] = ahead_[kStride - 1];
        ahead_[kStride - 1] = x + kColumns * step;
        *end++ = w + run.weights + line.number;
        unrolled<kColumns>([&](int j) BURNISH_INLINE { end[j] = x + j * step; });
        for (uint32_t outside = ~run.columns & ((1U << kColumns) - 1); outside != 0; outside &= outside - 1)
          end[std::countr_zero(outside)] = zeros;
        end += kColumns;
      }
    }
  }

  // Calls meet(pixel, tap, value) for each pair.
  template <class Read, class Meet>
  static HWY_INLINE void for_each_pair(const float* const* line, int64_t shift, const Read& read, const Meet& meet) {
    unrolled<kColumns>([&](int column) BURNISH_INLINE {
      const V value = read(line[1 + column], shift);
      unrolled<kTaps>([&](int tap) BURNISH_INLINE {
        const int moved = column - tap;
        if (moved >= 0 && moved % kStride == 0 && moved / kStride < kPixels) meet(moved / kStride, tap, value);
      });
    });
  }

  // The columns are too far apart for the processor to see a pattern. So each vector of channels fetches a part of
  // the rows that the next tile is the first to read.
  HWY_INLINE void fetch_ahead(int64_t shift, int64_t channel) const {
    unrolled<kStride>([&](int i) BURNISH_INLINE { fetch<kPixels * kStride>(ahead_[i] + shift, channel); });
  }

  template <int kCount = kPixels>
  static HWY_INLINE void fetch(const float* pixels, int64_t channel) {
    unrolled<(kCount * kLanes + 15) / 16>(
        [&](int line) BURNISH_INLINE { __builtin_prefetch(pixels + channel * kCount + line * 16); });
  }

  const float** const begin;
  const float** end;

 private:
  const float* ahead_[kStride];
};

int run_length(int64_t taps, int64_t stride, int64_t group_width) {
  for (const int length : {7, 5, 3, 2}) {
    const bool has_loop = stride == 1 || (stride == 2 && (length == 3 || length == 5));
    if (taps % length == 0 && has_loop && (group_width == 1 || length <= 3)) return length;
  }
  return 1;
}

// Calls body<Lines>(tile, reader) for each tile. Every pair of those is a loop to compile, so rare ones are left out.
template <bool kHasLongRuns, class Reader, class Body>
HWY_INLINE void for_each_tile(const DepthwiseRow& row, Reader reader, const Body& body) {
  constexpr int kFull = kDepthwisePixels;
  for (const DepthwiseTile& tile : row.columns.tiles) {
    const auto with_taps = [&]<int kTaps>() BURNISH_INLINE {
      if constexpr (kTaps == 3 || kTaps == 5) {
        if (tile.stride == 2) return body.template operator()<Lines<kFull, kTaps, 2>>(tile, reader);
      }
      if constexpr (kTaps >= 3) {
        if (tile.pixels < kFull) return body.template operator()<Lines<kFull - 1, kTaps, 1>>(tile, reader);
      }
      body.template operator()<Lines<kFull, kTaps, 1>>(tile, reader);
    };
    if (tile.taps == 1) with_taps.template operator()<1>();
    if (tile.taps == 2) with_taps.template operator()<2>();
    if (tile.taps == 3) with_taps.template operator()<3>();
    if constexpr (kHasLongRuns) {
      if (tile.taps == 5) with_taps.template operator()<5>();
      if (tile.taps == 7) with_taps.template operator()<7>();
    }
  }
}

template <class Body>
HWY_INLINE void for_each_tile(const DepthwiseRow& row, const Body& body) {
  const int64_t width = row.columns.group_width;
  if (row.channels.size() < kLanes) {
    const OwnChannel<Ragged> reader{{static_cast<size_t>(row.channels.size())}};
    for (const DepthwiseTile& tile : row.columns.tiles)
      body.template operator()<Lines<kDepthwisePixels, 1, 1>>(tile, reader);
  } else if (width == 1) {
    for_each_tile<true>(row, OwnChannel<Whole>{}, body);
  } else if (width < kLanes) {
    for_each_tile<false>(row, GroupsInVector{width}, body);
  } else {
    for_each_tile<false>(row, VectorInGroup{width}, body);
  }
}

template <class Shape, class Reader>
HWY_NOINLINE void apply_tile(const DepthwiseRow& row, const DepthwiseTile& tile, const Reader reader, const float* w,
                             const Finish finish, float* target) {
  constexpr int kPixels = Shape::kPixels;
  const auto access = reader.access;
  const Shape lines(row, tile, w);
  const Range channels = row.channels;
  const int64_t tap_step = row.columns.tap_step;
  const int64_t pixel_step = row.columns.pixel_step;
  const int64_t lane_weights = row.columns.vector_weights / kLanes;
  const int64_t target_ahead = tile.target_ahead - tile.target;
  const float* const bias = finish.bias != nullptr ? finish.bias : row.columns.zeros.data();
  const Bounds bounds = bounds_of(finish);
  // Pixels beyond the last take its place, and are stored before it.
  int64_t places[kPixels];
  unrolled<kPixels>([&](int p) BURNISH_INLINE { places[p] = std::min<int64_t>(p, tile.pixels - 1) * pixel_step; });
  for (int64_t repeat = 0; repeat < tile.repeats; ++repeat) {
    const int64_t shift = repeat * tile.pixels * tile.stride * tile.column_step;
    const int64_t first = tile.target + repeat * tile.pixels * pixel_step;
    for (int64_t channel = channels.begin; channel < channels.end; channel += kLanes) {
      lines.fetch_ahead(shift, channel);
      Shape::fetch(target + first + target_ahead, channel);
      V sums[kPixels];
      const auto each = [&](const auto& body) BURNISH_INLINE {
        unrolled<kPixels>([&](int p) BURNISH_INLINE { body(sums[kPixels - 1 - p], places[kPixels - 1 - p]); });
      };
      each([start = access.load(bias + channel)](V& sum, int64_t) BURNISH_INLINE { sum = start; });
      for (const float* const* line = lines.begin; line != lines.end; line += 1 + Shape::kColumns) {
        reader.for_each_member(channel, [&](int64_t member, const auto& read) BURNISH_INLINE {
          const int64_t first_weight = channel * lane_weights + member * kLanes;
          V weights[Shape::kTaps];
          unrolled<Shape::kTaps>([&](int k)
                                     BURNISH_INLINE { weights[k] = load(line[0] + first_weight + k * tap_step); });
          Shape::for_each_pair(line, shift, read, [&](int p, int k, V value) BURNISH_INLINE {
            sums[p] = hn::MulAdd(value, weights[k], sums[p]);
          });
        });
      }
      const int64_t at = first + channel;
      if (finish.addend != nullptr) {
        each([&](V& sum, int64_t place) BURNISH_INLINE { sum = sum + access.load(finish.addend + at + place); });
      }
      if (finish.clamps) {
        each([&](V& sum, int64_t) BURNISH_INLINE { sum = bounds.clamp(sum); });
      } else if (const float* gate = finish.gate) {
        Shape::fetch(gate + first + target_ahead, channel);
        each([&](V& sum, int64_t place) BURNISH_INLINE { sum = bounds.gate(sum, access.load(gate + at + place)); });
      }
      each([&](V& sum, int64_t place) BURNISH_INLINE { access.store(sum, target + at + place); });
    }
  }
}

void apply(const DepthwiseRow& row, const float* w, const Finish& finish, float* target) {
  for_each_tile(row, [&]<class Shape>(const DepthwiseTile& tile, auto reader)
                         BURNISH_INLINE { apply_tile<Shape>(row, tile, reader, w, finish, target); });
}

template <class Shape, class Reader>
HWY_NOINLINE void correlate_tile(const DepthwiseRow& row, const DepthwiseTile& tile, const Reader reader,
                                 const float* target, float* dw) {
  constexpr int kPixels = Shape::kPixels;
  const Shape lines(row, tile, dw);
  const Range channels = row.channels;
  const int64_t tap_step = row.columns.tap_step;
  const int64_t pixel_step = row.columns.pixel_step;
  const int64_t lane_weights = row.columns.vector_weights / kLanes;
  for (int64_t repeat = 0; repeat < tile.repeats; ++repeat) {
    const int64_t shift = repeat * tile.pixels * tile.stride * tile.column_step;
    const float* const first = target + repeat * tile.pixels * pixel_step;
    const float* pixels[kPixels];
    unrolled<kPixels>([&](int p) BURNISH_INLINE {
      pixels[p] = p < tile.pixels ? first + tile.target + p * pixel_step : row.columns.zeros.data();
    });
    for (int64_t channel = channels.begin; channel < channels.end; channel += kLanes) {
      lines.fetch_ahead(shift, channel);
      Shape::fetch(first + tile.target_ahead, channel);
      V dy[kPixels];
      unrolled<kPixels>([&](int p) BURNISH_INLINE { dy[p] = reader.access.load(pixels[p] + channel); });
      for (const float* const* line = lines.begin; line != lines.end; line += 1 + Shape::kColumns) {
        reader.for_each_member(channel, [&](int64_t member, const auto& read) BURNISH_INLINE {
          V sums[Shape::kTaps];
          Shape::for_each_pair(line, shift, read, [&](int p, int k, V value) BURNISH_INLINE {
            sums[k] = p == 0 ? value * dy[p] : hn::MulAdd(value, dy[p], sums[k]);
          });
          float* const total = const_cast<float*>(line[0]) + channel * lane_weights + member * kLanes;
          unrolled<Shape::kTaps>(
              [&](int k) BURNISH_INLINE { store(load(total + k * tap_step) + sums[k], total + k * tap_step); });
        });
      }
    }
  }
}

void add_to_weights(const DepthwiseRow& row, const float* target, float* dw) {
  for_each_tile(row, [&]<class Shape>(const DepthwiseTile& tile, auto reader)
                         BURNISH_INLINE { correlate_tile<Shape>(row, tile, reader, target, dw); });
}

}  // namespace

const DepthwiseRoutines& depthwise_routines() {
  static constexpr DepthwiseRoutines kRoutines{kLanes, run_length, apply, add_to_weights};
  return kRoutines;
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu::simd {

HWY_EXPORT(depthwise_routines);
const DepthwiseRoutines& depthwise_routines() { return HWY_DYNAMIC_DISPATCH(depthwise_routines)(); }

}  // namespace burnish::cpu::simd
#endif
