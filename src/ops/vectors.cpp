#include "ops/vectors.h"

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::ir {

Value integers(const Axes& values) { return constant(Array::of({std::ssize(values)}, values)); }

Value numbers(const Shape& shape, const std::vector<double>& values, DType dtype) {
  return constant(Array::of(shape, values).converted(dtype));
}

Value along_axis(const Value& x, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = x.size();
  return reshape(x, shape);
}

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

Types ReplaceRows::infer(const Types& inputs) const { return types_of(decompose(parameters(inputs))); }

Values ReplaceRows::decompose(const Values& inputs) const {
  const Value& data = inputs[0];
  const Value winners = scatter(Fn::Max, iota(inputs[1].size()), inputs[1], 0, data.dim(0));
  return {select(along_axis(less(winners, 0), 0, data.rank()), data, gather(inputs[2], maximum(winners, 0), 0))};
}

Value replace_rows(const Value& data, const Value& rows, const Value& updates) {
  if (!is_integer(rows.dtype())) reject("indices must be integers, not {}", rows.dtype());
  return rows.size() == 0 ? data : make<ReplaceRows>({data, convert(rows, DType::Int64), updates});
}

void require_shape(const Value& x, const Shape& shape, std::string_view what) {
  if (x.shape() != shape) reject("{} must have the shape {}, not {}", what, to_string(shape), to_string(x.shape()));
}

}  // namespace burnish::ir
