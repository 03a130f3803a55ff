#include "core/shape.h"

#include <algorithm>
#include <numeric>

#include "core/errors.h"

namespace burnish {

int64_t element_count(const Shape& shape, int64_t begin, int64_t end) {
  // Leaves room to multiply by an element's size. Zero lengths are skipped so that strides cannot overflow either.
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t count = 1;
  bool empty = false;
  for (int64_t axis = begin; axis < end; ++axis) {
    if (shape[axis] < 0) reject("the shape {} has a negative length", to_string(shape));
    if (shape[axis] == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, shape[axis], &count) || count > kLimit) {
      reject("the shape {} has more elements than any memory holds", to_string(shape));
    }
  }
  return empty ? 0 : count;
}

int64_t element_count(const Shape& shape) { return element_count(shape, 0, std::ssize(shape)); }

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& length = result[skipped + axis];
    if (length == 1) {
      length = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != length) {
      reject("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) reject("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Axes all_axes(int64_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape permuted(const Shape& values, const Axes& order) {
  Shape result(order.size());
  std::ranges::transform(order, result.begin(), [&](int64_t axis) { return values[axis]; });
  return result;
}

Axes inverse_permutation(const Axes& order) {
  Axes inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0) text += ',';
    text += std::to_string(shape[axis]);
  }
  return text + ']';
}

std::string to_string(const Type& type) { return std::string(name_of(type.dtype)) + to_string(type.shape); }

}  // namespace burnish
