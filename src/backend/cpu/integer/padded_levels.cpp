#include "backend/cpu/integer/padded_levels.h"

#include "core/memory.h"
#include "graph/views.h"

namespace burnish::cpu {

Axes offsets_in(const Layout& layout) {
  Axes offsets{0};
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    Axes longer;
    longer.reserve(offsets.size() * layout.shape[axis]);
    for (const int64_t outer : offsets) {
      for (int64_t i = 0; i < layout.shape[axis]; ++i) longer.push_back(outer + i * layout.strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

PaddedLevels::PaddedLevels(const Layout& x, const ir::Window& window, bool reads_beyond, int threads)
    : threads_(threads) {
  Shape shape = x.shape;
  ir::Region inside = ir::Region::whole(shape);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    inside.starts[axis + 1] = window.pad_before[axis];
    shape[axis + 1] += window.pad_before[axis] + window.pad_after[axis];
  }
  const Layout padded = Layout::dense(shape);
  if (shape != x.shape || !x.is_dense() || reads_beyond) {
    bytes_ = round_up(element_count(shape) + kAlignment, kAlignment);
    copy_.emplace(inside.in(padded), x, 1);
  }
  std::vector<Layout> starts{{window.output_shape(x.shape), padded.strides}};
  taps_.shape = window.size;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    starts[0].strides[axis + 1] *= window.strides[axis];
    taps_.strides.push_back(window.dilations[axis] * padded.strides[axis + 1]);
  }
  tap_offsets_ = offsets_in(taps_);
  starts[0].shape.back() = 1;
  pixels_ = element_count(starts[0].shape);
  coalesce(starts);
  window_step_ = starts[0].strides[0];
  if (starts[0].shape.size() > 1) window_table_ = offsets_in(starts[0]);
}

const uint8_t* PaddedLevels::prepare(const Arguments& arguments, int filler) const {
  if (!copy_) return arguments.in<uint8_t>(0);
  auto* copy = static_cast<uint8_t*>(arguments.scratch);
  backend::parallel_ranges(threads_, bytes_,
                           [&](int64_t begin, int64_t end, int) { std::memset(copy + begin, filler, end - begin); });
  backend::parallel_ranges(threads_, copy_->parts(),
                           [&](int64_t begin, int64_t end, int) { (*copy_)(copy, arguments.inputs[0], begin, end); });
  return copy;
}

}  // namespace burnish::cpu
