#include "onnx/operators/common.h"

namespace burnish::importer {

Value integers(const Axes& values) { return constant(Array::of({std::ssize(values)}, values)); }

Value numbers(const Shape& shape, const std::vector<double>& values, DType dtype) {
  return constant(Array::of(shape, values).converted(dtype));
}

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

Value along_axis(const Value& x, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = x.size();
  return reshape(x, shape);
}

Value as_scalar(const Value& x) {
  if (x.size() != 1) reject("expected one number, but got {}", to_string(x.type()));
  return reshape(x, {});
}

Value widened(const Value& x) {
  return is_float(x.dtype()) && size_of(x.dtype()) < sizeof(float) ? convert(x, DType::Float32) : x;
}

Value times(double factor, const Value& x) { return factor == 1 ? x : factor * x; }
Value plus(const Value& x, const Value& addend) { return addend ? x + addend : x; }

Value take(const Value& x, int64_t axis, const Axes& indices) {
  constexpr size_t kMostRuns = 3;
  axis = normalize_axis(axis, x.rank());
  Axes places = indices;
  for (int64_t& place : places) place = checked_index(place, x.dim(axis));
  if (places.empty()) return slice(x, axis, 0, 0);
  Values runs;
  for (size_t first = 0, end = 0; first < places.size(); first = end) {
    if (runs.size() == kMostRuns) return gather(x, integers(places), axis);
    const int64_t step = first + 1 < places.size() ? places[first + 1] - places[first] : 1;
    end = first + 1;
    while (end < places.size() && places[end] - places[end - 1] == step) ++end;
    Shape shape = x.shape();
    shape[axis] = static_cast<int64_t>(end - first);
    runs.push_back(step == 0 ? broadcast_to(slice(x, axis, places[first], 1), shape)
                             : slice(x, axis, places[first], shape[axis], step));
  }
  return concat(runs, axis);
}

void require_shape(const Value& x, const Shape& shape, std::string_view what) {
  if (x.shape() != shape) reject("{} must have the shape {}, not {}", what, to_string(shape), to_string(x.shape()));
}

}  // namespace burnish::importer
