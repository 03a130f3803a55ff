#include "onnx/operators/common.h"
#include "core/available_memory.h"

namespace burnish::importer {

Axes distinct_axes(Axes axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = normalize_axis(axis, rank);
    if (seen[axis]) reject("axis {} is named twice", axis);
    seen[axis] = true;
  }
  return axes;
}

Axes axes_from(int64_t first, int64_t rank) {
  Axes axes;
  for (int64_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Value flatten_at(const Value& x, int64_t axis) {
  if (axis != x.rank()) axis = normalize_axis(axis, x.rank());
  return reshape(x, {element_count(x.shape(), 0, axis), element_count(x.shape(), axis, x.rank())});
}

Value as_scalar(const Value& x) {
  if (x.size() != 1) reject("expected one number, but got {}", to_string(x.type()));
  return reshape(x, {});
}

Value widened(const Value& x) {
  return is_float(x.dtype()) && size_of(x.dtype()) < sizeof(float) ? convert(x, DType::Float32) : x;
}

void require_table(double entries) {
  constexpr double kBytesPerEntry = 32;  // with the copies that are made of it
  require_memory(entries * kBytesPerEntry, "its table of positions and weights");
}

Value times(double factor, const Value& x) { return factor == 1 ? x : factor * x; }
Value plus(const Value& x, const Value& addend) { return addend ? x + addend : x; }

}  // namespace burnish::importer
