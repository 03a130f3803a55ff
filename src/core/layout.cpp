#include "core/layout.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace burnish {
namespace {

// Sixteen rows at a time keep both sides of a transposition in whole cache lines.
constexpr int64_t kBandRows = 16;
constexpr int64_t kBandColumns = 1 << 14;

void erase_axis(Layout& layout, int64_t axis) {
  layout.shape.erase(layout.shape.begin() + axis);
  layout.strides.erase(layout.strides.begin() + axis);
}

using Four = uint32_t __attribute__((vector_size(16)));

void transpose_square(uint32_t* to, int64_t to_stride, const uint32_t* from, int64_t from_stride) {
  const auto line = [&](int64_t i) {
    Four value;
    std::memcpy(&value, from + i * from_stride, sizeof value);
    return value;
  };
  const auto lower = [](Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto upper = [](Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  const auto put = [&](int64_t i, Four value) { std::memcpy(to + i * to_stride, &value, sizeof value); };
  const Four mixed[] = {lower(line(0), line(2)), lower(line(1), line(3)), upper(line(0), line(2)),
                        upper(line(1), line(3))};
  put(0, lower(mixed[0], mixed[1]));
  put(1, upper(mixed[0], mixed[1]));
  put(2, lower(mixed[2], mixed[3]));
  put(3, upper(mixed[2], mixed[3]));
}

}  // namespace

Layout Layout::dense(const Shape& shape) {
  Axes strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return {shape, strides};
}

bool Layout::is_dense() const {
  if (element_count(shape) == 0) return true;
  int64_t expected = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

bool Layout::is_uniform() const {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != 0) return false;
  }
  return true;
}

Layout Layout::transposed(const Axes& order) const {
  return {permuted(shape, order), permuted(strides, order), offset};
}

Layout Layout::broadcast(const Shape& to) const {
  Layout result{to, Axes(to.size(), 0), offset};
  const size_t added = to.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

Layout Layout::sliced(const Axes& starts, const Axes& steps, const Shape& lengths) const {
  Layout result{lengths, strides, offset};
  if (element_count(lengths) == 0) return result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    result.offset += starts[axis] * strides[axis];
    if (lengths[axis] > 1) result.strides[axis] *= steps[axis];
  }
  return result;
}

std::optional<Layout> Layout::reshaped(const Shape& to) const {
  Layout result = dense(to);
  result.offset = offset;
  if (is_dense()) return result;
  std::vector<Layout> merged{*this};
  coalesce(merged);
  const Layout& runs = merged.front();
  // Each new axis must lie within one evenly spaced run.
  int64_t run = std::ssize(runs.shape) - 1;
  int64_t used = 1;
  for (int64_t axis = std::ssize(to) - 1; axis >= 0; --axis) {
    if (to[axis] == 1) continue;
    result.strides[axis] = runs.strides[run] * used;
    used *= to[axis];
    if (runs.shape[run] % used != 0) return std::nullopt;
    if (used == runs.shape[run]) {
      --run;
      used = 1;
    }
  }
  return result;
}

int64_t Layout::locate(int64_t index) const {
  int64_t position = offset;
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) {
    position += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return shape.empty() ? position : position + index * strides[0];
}

void coalesce(std::vector<Layout>& layouts) {
  const Shape& shape = layouts.front().shape;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] != 1) continue;
    for (Layout& layout : layouts) erase_axis(layout, axis);
  }
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) {
    const auto joins = [&](const Layout& l) { return l.strides[axis - 1] == l.strides[axis] * l.shape[axis]; };
    if (!std::ranges::all_of(layouts, joins)) continue;
    for (Layout& layout : layouts) {
      layout.shape[axis] *= layout.shape[axis - 1];
      erase_axis(layout, axis - 1);
    }
  }
  if (!shape.empty()) return;
  for (Layout& layout : layouts) layout = {{1}, {0}, layout.offset};
}

StridedCopy::StridedCopy(const Layout& to, const Layout& from, size_t element_size) : element_size_(element_size) {
  if (element_count(to.shape) == 0) return;
  std::vector<Layout> layouts{to, from};
  coalesce(layouts);
  to_outer_ = layouts[0];
  from_outer_ = layouts[1];
  const auto take = [&](int64_t axis) {
    const Axis taken{to_outer_.shape[axis], to_outer_.strides[axis], from_outer_.strides[axis]};
    erase_axis(to_outer_, axis);
    erase_axis(from_outer_, axis);
    return taken;
  };
  columns_ = take(std::ssize(to_outer_.shape) - 1);
  if (const Axes& strides = from_outer_.strides; !strides.empty()) {
    const auto contiguous = std::ranges::find(strides, 1);
    rows_ = take(contiguous == strides.end() ? std::ssize(strides) - 1 : contiguous - strides.begin());
  }
  band_columns_ = std::min(columns_.length, kBandColumns);
  parts_ =
      element_count(to_outer_.shape) * ceil_div(rows_.length, kBandRows) * ceil_div(columns_.length, band_columns_);
}

template <class Element>
void StridedCopy::copy_parts(Element* to, const Element* from, int64_t first_part, int64_t end_part) const {
  const int64_t row_bands = ceil_div(rows_.length, kBandRows);
  const int64_t column_bands = ceil_div(columns_.length, band_columns_);
  for (int64_t part = first_part; part < end_part; ++part) {
    const int64_t outer = part / column_bands / row_bands;
    const int64_t row = part / column_bands % row_bands * kBandRows;
    const int64_t column = part % column_bands * band_columns_;
    // Bands of a few columns are too small to take one at a time.
    const int64_t bands = columns_.length <= kBandRows ? std::min(end_part - part, row_bands - row / kBandRows) : 1;
    part += bands - 1;
    const int64_t height = std::min(bands * kBandRows, rows_.length - row);
    const int64_t width = std::min(band_columns_, columns_.length - column);
    Element* target = to + to_outer_.locate(outer) + row * rows_.to + column * columns_.to;
    const Element* source = from + from_outer_.locate(outer) + row * rows_.from + column * columns_.from;
    if (width > 3 && columns_.to == 1 && (columns_.from == 1 || columns_.from == 0)) {
      for (int64_t r = 0; r < height; ++r, target += rows_.to, source += rows_.from) {
        columns_.from == 1 ? std::copy_n(source, width, target) : std::fill_n(target, width, *source);
      }
      continue;
    }
    for (int64_t left = 0; left < width; left += kBandRows) {
      const int64_t right = std::min(left + kBandRows, width);
      int64_t r = 0;
      if constexpr (std::is_same_v<Element, uint32_t>) {
        for (; columns_.to == 1 && rows_.from == 1 && (right - left) % 4 == 0 && r + 4 <= height; r += 4) {
          for (int64_t c = left; c < right; c += 4) {
            transpose_square(target + r * rows_.to + c, rows_.to, source + r + c * columns_.from, columns_.from);
          }
        }
      }
      // A colour picture goes channels-last.
      for (const Axis down = rows_, across = columns_; width == 3 && r < height; ++r) {
        Element* pixel = target + r * down.to;
        const Element* first = source + r * down.from;
        pixel[0] = first[0];
        pixel[across.to] = first[across.from];
        pixel[2 * across.to] = first[2 * across.from];
      }
      for (; r < height; ++r) {
        for (int64_t c = left; c < right; ++c) {
          target[r * rows_.to + c * columns_.to] = source[r * rows_.from + c * columns_.from];
        }
      }
    }
  }
}

void StridedCopy::operator()(void* to, const void* from, int64_t first_part, int64_t end_part) const {
  const auto copy_as = [&]<class Element>(Element) {
    copy_parts(static_cast<Element*>(to), static_cast<const Element*>(from), first_part, end_part);
  };
  switch (element_size_) {
    case 1:
      return copy_as(uint8_t{});
    case 2:
      return copy_as(uint16_t{});
    case 4:
      return copy_as(uint32_t{});
    case 8:
      return copy_as(std::array<uint32_t, 2>{});  // complex64 is aligned to four bytes only
    default:
      return copy_as(std::array<uint64_t, 2>{});
  }
}

}  // namespace burnish
