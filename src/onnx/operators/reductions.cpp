#include "onnx/operators/common.h"
#include "ops/norms.h"
#include "ops/softmax.h"

namespace burnish::importer {
namespace {

using Reducer = Value (*)(const Value& x, const Axes& axes, bool keep_axes);

Value reduce_input(const Call& n, Reducer reducer, bool needs_floats = false) {
  const Value& x = n[0];
  Axes axes = distinct_axes(n.ints_from("axes", 1).value_or(Axes()), x.rank());
  if (axes.empty() && !n.get_flag("noop_with_empty_axes")) axes = all_axes(x.rank());
  const Value wide = needs_floats && !is_float(x.dtype()) ? convert(x, DType::Float64) : widened(x);
  return convert(reducer(wide, axes, n.get_flag("keepdims", true)), x.dtype());
}

template <Fn Function>
Value fold(const Call& n) {
  return reduce_input(n, [](const Value& x, const Axes& axes, bool keep) { return reduce(Function, x, axes, keep); });
}

Value sum_of_magnitudes(const Value& x, const Axes& axes, bool keep) { return sum(abs(x), axes, keep); }
Value sum_of_squares(const Value& x, const Axes& axes, bool keep) { return sum(x * x, axes, keep); }
Value length(const Value& x, const Axes& axes, bool keep) { return norm_root(sum(x * x, axes, keep), 2); }
Value log_of_sum(const Value& x, const Axes& axes, bool keep) { return log(sum(x, axes, keep)); }

template <bool Largest>
Value position_of_extreme(const Call& n) {
  const Value& x = n[0];
  const int64_t axis = n.get_int("axis", 0);
  const Value positions = n.get_flag("select_last_index")
                              ? static_cast<double>(x.dim(axis) - 1) - top_positions(reverse(x, axis), axis, 1, Largest)
                              : top_positions(x, axis, 1, Largest);
  return n.get_flag("keepdims", true) ? positions : squeeze(positions, axis);
}

Values top_k(const Call& n) {
  const int64_t axis = n.get_int("axis", -1);
  const int64_t count = n.opset() < 10 ? n.get_int("k") : n.read_int(1);
  const Value positions = top_positions(n[0], axis, count, n.get_flag("largest", true));
  return {take_along_axis(n[0], positions, axis), positions};
}

// Moves the elements `distance` places along an axis, and fills the gap.
Value shifted(const Value& x, int64_t axis, int64_t distance, double filling) {
  Type gap = x.type();
  gap.shape[axis] = distance;
  return concat({full(gap, filling), slice(x, axis, 0, x.dim(axis) - distance)}, axis);
}

// By doubling, with no division, so that the derivatives are right at zeros.
Value cumulative_product(Value x, int64_t axis) {
  for (int64_t distance = 1; distance < x.dim(axis); distance *= 2) x = x * shifted(x, axis, distance, 1);
  return x;
}

// By doubling too. A sum of shifted exponentials would lose the early terms where a later one is far larger.
Value running_log_sum(const Call& n) {
  const int64_t axis = normalize_axis(n.get_int("axis", 0), n[0].rank());
  Value x = widened(n[0]);
  for (int64_t distance = 1; distance < x.dim(axis); distance *= 2) {
    const Value earlier = shifted(x, axis, distance, -kInfinity);
    const Value larger = maximum(x, earlier);
    const Value is_infinite = equal(abs(larger), kInfinity);
    x = larger + map(Fn::Softplus, {select(is_infinite, -kInfinity, minimum(x, earlier) - larger)});
  }
  return convert(x, n[0].dtype());
}

template <Fn Function>
Value running(const Call& n) {
  const int64_t axis = normalize_axis(n.read_int(1), n[0].rank());
  const bool backwards = n.get_flag("reverse");
  if (n[0].size() == 0) return n[0];
  Value x = widened(backwards ? reverse(n[0], axis) : n[0]);
  if (n.get_flag("exclusive")) x = shifted(x, axis, 1, Function == Fn::Add ? 0 : 1);
  x = Function == Fn::Add ? cumulative_sum(x, axis) : cumulative_product(x, axis);
  return convert(backwards ? reverse(x, axis) : x, n[0].dtype());
}

}  // namespace

void add_reductions(Registry& registry) {
  registry.add("ReduceSum", fold<Fn::Add>).takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceProd", fold<Fn::Mul>).takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceMax", fold<Fn::Max>).takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceMin", fold<Fn::Min>).takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceMean", [](const Call& n) { return reduce_input(n, mean); })
      .takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceL1", [](const Call& n) { return reduce_input(n, sum_of_magnitudes); })
      .takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceL2", [](const Call& n) { return reduce_input(n, length, true); })
      .takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceSumSquare", [](const Call& n) { return reduce_input(n, sum_of_squares); })
      .takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceLogSum", [](const Call& n) { return reduce_input(n, log_of_sum, true); })
      .takes("axes keepdims noop_with_empty_axes");
  registry.add("ReduceLogSumExp", [](const Call& n) { return reduce_input(n, log_sum_exp, true); })
      .takes("axes keepdims noop_with_empty_axes");
  registry.add("ArgMax", position_of_extreme<true>, {kUnread}).takes("axis keepdims select_last_index");
  registry.add("ArgMin", position_of_extreme<false>, {kUnread}).takes("axis keepdims select_last_index");
  registry.add("TopK", top_k).takes("axis k largest sorted");
  registry.add("CumSum", running<Fn::Add>).takes("exclusive reverse");
  registry.add("CumProd", running<Fn::Mul>).takes("exclusive reverse");
  registry.add("LogCumSumExp", running_log_sum).takes("axis");
}

}  // namespace burnish::importer
