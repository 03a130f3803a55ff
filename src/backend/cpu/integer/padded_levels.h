#pragma once

#include <array>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/gemm.h"
#include "backend/cpu/simd/levels.h"
#include "backend/threads.h"
#include "graph/window.h"

namespace burnish::cpu {

/// The offsets of a layout's elements, in row-major order.
Axes offsets_in(const Layout& layout);

/// Levels that a window slides over, read through tables of offsets with no bounds checks.
class PaddedLevels {
 public:
  /// With `reads_beyond`, up to a vector past the last level may be read.
  PaddedLevels(const Layout& x, const ir::Window& window, bool reads_beyond, int threads);

  size_t scratch_bytes() const { return bytes_; }
  int64_t pixels() const { return pixels_; }
  const Layout& taps() const { return taps_; }

  /// Where each output pixel's window begins.
  simd::Offsets windows() const { return {window_step_, window_table_.empty() ? nullptr : window_table_.data()}; }

  /// Of the first operand. A copy is made at the start of the scratch.
  const uint8_t* prepare(const Arguments& arguments, int filler) const;

  /// Calls body(windows, their pixels) on strips of up to `most` of these pixels.
  template <class Body>
  void for_each_strip(const uint8_t* levels, simd::Range pixels, int64_t most, const Body& body) const {
    const simd::Offsets offsets = windows();
    std::array<const uint8_t*, simd::kStripRows> starts;
    for (int64_t first = pixels.begin; first < pixels.end; first += most) {
      const int64_t count = std::min(most, pixels.end - first);
      for (int64_t i = 0; i < count; ++i) starts[i] = levels + offsets[first + i];
      body(simd::LevelWindows{starts.data(), count, tap_offsets_.data(), std::ssize(tap_offsets_)},
           simd::Range{first, first + count});
    }
  }

  /// The same on all, shared out among threads.
  template <class Body>
  void for_each_strip(const uint8_t* levels, const Body& body) const {
    backend::parallel_ranges(threads_, pixels_, [&](int64_t begin, int64_t end, int) {
      for_each_strip(levels, {begin, end}, simd::kStripRows, body);
    });
  }

 private:
  int threads_;
  int64_t bytes_ = 0, pixels_, window_step_;
  std::optional<StridedCopy> copy_;
  Axes window_table_, tap_offsets_;
  Layout taps_;
};

}  // namespace burnish::cpu
