// Rounds a product's operands into the layouts that the bfloat16 units read. The guard toggles.
#if defined(BURNISH_SIMD_BF16_PACKING) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_BF16_PACKING
#undef BURNISH_SIMD_BF16_PACKING
#else
#define BURNISH_SIMD_BF16_PACKING
#endif

#include <algorithm>
#include <bit>

#include "backend/cpu/simd/bf16_units-inl.h"
#include "backend/cpu/simd/gemm.h"
#include "core/shape.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::simd::HWY_NAMESPACE {

/// The most steps of the sum, and the most columns of B, in one block.
constexpr int64_t kBlockLength = 2 * (kStripStride - kChunkPairs);

HWY_INLINE int64_t padded_pairs(int64_t steps) { return round_up(steps, 2 * kChunkPairs) / 2; }

/// One axis of a block of an operand: its lines (rows of A, or columns of B), or its steps. Pieces are neighbours in
/// memory that one load can take, and never cross a multiple of the load's width.
struct Axis {
  struct Piece {
    int32_t first, length;
  };

  int64_t count = 0, piece_count = 0;
  int64_t offsets[kBlockLength];
  Piece pieces[kBlockLength];

  template <int kWidth>
  HWY_INLINE void add(int64_t offset) {
    if (count % kWidth != 0 && offset == offsets[count - 1] + 1) {
      ++pieces[piece_count - 1].length;
    } else {
      pieces[piece_count++] = {static_cast<int32_t>(count), 1};
    }
    offsets[count++] = offset;
  }

  HWY_INLINE void set_lines(const Offsets& lines, Range range) {
    count = piece_count = 0;
    for (int64_t line = range.begin; line < range.end; ++line) add<kLanes>(lines[line]);
  }

  /// Steps are counted through all the segments.
  HWY_INLINE void set_steps(const Offsets& segments, int64_t depth, int64_t stride, Range range) {
    count = piece_count = 0;
    for (int64_t segment = range.begin / depth; segment * depth < range.end; ++segment) {
      const int64_t start = segments[segment];
      const int64_t end = std::min(depth, range.end - segment * depth);
      for (int64_t step = std::max<int64_t>(range.begin - segment * depth, 0); step < end; ++step) {
        add<2 * kLanes>(start + step * stride);
      }
    }
  }
};

/// True if reading along the steps takes fewer loads than reading along the lines.
HWY_INLINE bool is_read_along_steps(const Axis& lines, const Axis& steps) {
  return 2 * steps.piece_count * lines.count <= lines.piece_count * steps.count;
}

/// Writes up to a strip's lines, as [line][pair].
template <class Unit>
void round_along_steps(const float* source, const Axis& lines, Range taken, const Axis& steps, Pair* strip) {
  const int64_t last_chunk = padded_pairs(steps.count) - kChunkPairs;
  const bool is_padded = steps.count % (2 * kChunkPairs) != 0;
  const Axis::Piece* const end = steps.pieces + steps.piece_count;
  for (int64_t line = taken.begin; line < taken.end; ++line, strip += kStripStride) {
    for (int64_t i = 0; is_padded && i < kChunkPairs; i += kLanes) {
      hn::StoreU(hn::Zero(kPairTag), kPairTag, strip + last_chunk + i);
    }
    const float* start = source + lines.offsets[line];
    for (const Axis::Piece* piece = steps.pieces; piece != end; ++piece) {
      const int64_t length = piece->length;
      const float* from = start + steps.offsets[piece->first];
      uint16_t* to = reinterpret_cast<uint16_t*>(strip) + piece->first;
      if (length == 2 * kLanes) {
        hn::StoreU(Unit::rounded(load(from), load(from + kLanes)), kHalfTag, to);
      } else {
        const V second = length > kLanes ? hn::LoadN(kTag, from + kLanes, length - kLanes) : zero();
        hn::StoreN(Unit::rounded(hn::LoadN(kTag, from, length), second), kHalfTag, to, length);
      }
    }
  }
}

/// Writes [panel][pair][line of the panel].
template <class Unit>
void round_along_lines(const float* source, const Axis& lines, const Axis& steps, Pair* panels, int64_t panel_stride) {
  constexpr int64_t kAhead = 8;
  const Halves lane = hn::Iota(kHalfTag, 0);
  const auto in_turn =
      hn::IndicesFromVec(kHalfTag, hn::ShiftRight<1>(lane) + (lane & hn::Set(kHalfTag, 1)) * hn::Set(kHalfTag, kLanes));
  const int64_t count = steps.count;
  const Axis::Piece* const end = lines.pieces + lines.piece_count;
  for (int64_t step = 0; step < 2 * padded_pairs(count); step += 2, panels += kSide) {
    const auto start = [&](int64_t k) BURNISH_INLINE { return source + steps.offsets[std::min(k, count - 1)]; };
    const float* starts[] = {start(step), start(step + 1), start(step + kAhead), start(step + kAhead + 1)};
    for (const Axis::Piece* piece = lines.pieces; piece != end; ++piece) {
      const int64_t offset = lines.offsets[piece->first];
      const size_t first = piece->first;
      const size_t length = piece->length;
      Pair* to = panels + first / kSide * panel_stride + first % kSide;
      const auto paired = [&](V even, V odd) BURNISH_INLINE {
        return hn::BitCast(kPairTag, hn::TableLookupLanes(Unit::rounded(even, odd), in_turn));
      };
      __builtin_prefetch(starts[2] + offset);
      __builtin_prefetch(starts[3] + offset);
      if (length == kLanes && step + 1 < count) {
        hn::StoreU(paired(load(starts[0] + offset), load(starts[1] + offset)), kPairTag, to);
      } else {
        const V even = hn::LoadN(kTag, starts[0] + offset, step < count ? length : 0);
        const V odd = hn::LoadN(kTag, starts[1] + offset, step + 1 < count ? length : 0);
        hn::StoreN(paired(even, odd), kPairTag, to, length);
      }
    }
  }
}

/// Works in whole squares of vectors.
HWY_NOINLINE inline void transpose_pairs(const Pair* from, int64_t from_stride, int64_t rows, int64_t columns, Pair* to,
                                         int64_t to_stride) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      Pairs square[kLanes];
      unrolled<kLanes>(
          [&](int i) BURNISH_INLINE { square[i] = hn::LoadU(kPairTag, from + (row + i) * from_stride + column); });
      unrolled<std::countr_zero(uint64_t{kLanes})>([&](int) BURNISH_INLINE {
        Pairs shuffled[kLanes];
        unrolled<kLanes / 2>([&](int i) BURNISH_INLINE {
          shuffled[2 * i] = hn::InterleaveWholeLower(kPairTag, square[i], square[i + kLanes / 2]);
          shuffled[2 * i + 1] = hn::InterleaveWholeUpper(kPairTag, square[i], square[i + kLanes / 2]);
        });
        unrolled<kLanes>([&](int i) BURNISH_INLINE { square[i] = shuffled[i]; });
      });
      unrolled<kLanes>([&](int i)
                           BURNISH_INLINE { hn::StoreU(square[i], kPairTag, to + (column + i) * to_stride + row); });
    }
  }
}

/// Writes a strip of A, as [row][pair].
template <class Unit>
void pack_strip(const float* a, const Axis& rows, const Axis& steps, Pair* strip) {
  if (is_read_along_steps(rows, steps)) return round_along_steps<Unit>(a, rows, {0, rows.count}, steps, strip);
  alignas(64) Pair panel[kBlockLength / 2 * kSide];
  round_along_lines<Unit>(a, rows, steps, panel, 0);
  transpose_pairs(panel, kSide, padded_pairs(steps.count), rows.count, strip, kStripStride);
}

/// Writes a block of B, as [panel][pair][column of the panel].
template <class Unit>
void pack_panels(const float* b, const Axis& columns, const Axis& steps, Pair* panels, int64_t panel_stride) {
  if (!is_read_along_steps(columns, steps)) return round_along_lines<Unit>(b, columns, steps, panels, panel_stride);
  alignas(64) Pair strip[kSide * kStripStride];
  for (int64_t first = 0; first < columns.count; first += kSide, panels += panel_stride) {
    const Range taken{first, std::min(first + kSide, columns.count)};
    round_along_steps<Unit>(b, columns, taken, steps, strip);
    transpose_pairs(strip, kStripStride, taken.size(), padded_pairs(steps.count), panels, kSide);
  }
}

}  // namespace burnish::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
