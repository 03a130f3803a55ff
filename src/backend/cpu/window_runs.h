#pragma once

#include <map>

#include "backend/cpu/simd/sliding.h"
#include "backend/threads.h"
#include "core/layout.h"
#include "graph/window.h"

namespace burnish::cpu {

/// The taps that a row of the target meets on all axes but the last, with the offsets of their rows in the source.
/// `row` counts the rows of one image.
std::vector<simd::Tap> taps_of_row(const ir::Window& window, const Layout& source, const Layout& target, int64_t row,
                                   bool reversed);

/// A window's path over an image, as runs of pixels that need no bounds checks.
class WindowRuns {
 public:
  /// `reversed` goes the other way: the target is x, and the source is what sliding over x gives.
  WindowRuns(const ir::Window& window, const Shape& x_shape, bool reversed);
  WindowRuns(const WindowRuns&) = delete;
  WindowRuns& operator=(const WindowRuns&) = delete;

  /// Calls body(sweep, the offset of its source image, that of its target image) over the whole batch.
  template <class Body>
  void for_each_sweep(int threads, const Body& body) const {
    const int64_t count = std::ssize(runs_);
    backend::parallel_ranges(threads, batch_ * count, [&](int64_t begin, int64_t end, int) {
      for (int64_t image = begin / count; image * count < end; ++image) {
        const int64_t first = std::max<int64_t>(begin - image * count, 0);
        const auto runs = std::span(runs_).subspan(first, std::min(end - image * count, count) - first);
        body(simd::Sweep{runs, channels_, target_step_, source_step_}, image * source_image_, image * target_image_);
      }
    });
  }

 private:
  int64_t batch_, channels_, source_image_, target_image_, source_step_, target_step_;
  std::vector<simd::Run> runs_;
  std::map<Axes, std::vector<simd::Tap>> tap_lists_;  // which the runs point into, by their contents
};

}  // namespace burnish::cpu
