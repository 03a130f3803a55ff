#include <algorithm>

#include "backend/cpu/simd/winograd.h"
#include "core/shape.h"

namespace burnish::cpu::simd {

TiledAxis::TiledAxis(int64_t length, int64_t dilation) : dilation(dilation) {
  for (int64_t phase = 0; phase < std::min(dilation, length); ++phase) {
    const int64_t pixels = ceil_div(length - phase, dilation);
    // With two pixels to spare, it hangs over both edges.
    for (int64_t first = round_up(pixels, 4) - pixels >= 2 ? -1 : 0; first < pixels; first += 4)
      tiles.push_back({phase + first * dilation, {first >= 0, true, true, true, true, first + 3 < pixels}});
  }
}

std::array<int64_t, 6> TiledAxis::points_in(int64_t count) const {
  std::array<int64_t, 6> counts{0, count, count, count, count, 0};
  for (int64_t i = 0; i < count; ++i) {
    for (const size_t point : {0, 5}) counts[point] += tiles[i].has_point[point] ? 1 : 0;
  }
  return counts;
}

PointCounts Tiling::points_in(Range tiles) const {
  const int64_t width = std::ssize(columns.tiles);
  const auto all_rows = rows.points_in(std::ssize(rows.tiles));
  const auto all_columns = columns.points_in(width);
  PointCounts counts{};
  for (const auto& [tile, sign] : {std::pair{tiles.end, 1}, {tiles.begin, -1}}) {
    const int64_t image = tile / image_tiles();
    const int64_t row = tile % image_tiles() / width;
    const auto above = rows.points_in(row);
    const auto beside = columns.points_in(tile % width);
    for (size_t i = 0; i < 6; ++i) {
      for (size_t j = 0; j < 6; ++j) {
        counts[i * 6 + j] +=
            sign * ((image * all_rows[i] + above[i]) * all_columns[j] + (rows.tiles[row].has_point[i] ? beside[j] : 0));
      }
    }
  }
  return counts;
}

}  // namespace burnish::cpu::simd
