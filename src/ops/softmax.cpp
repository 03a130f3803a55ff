#include "ops/softmax.h"

#include <limits>

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::ir {
namespace {

Value along(int64_t axis, const Value& x, bool logarithm) {
  return move_axis(make<Softmax>({move_axis(x, axis, -1)}, logarithm), -1, axis);
}

}  // namespace

Types Softmax::infer(const Types& inputs) const {
  if (!is_float(inputs[0].dtype) || inputs[0].rank() == 0) reject("{} does not take {}", name(), to_string(inputs[0]));
  return {inputs[0]};
}

Values Softmax::decompose(const Values& inputs) const {
  const Value shifted = inputs[0] - stop_gradient(reduce(Fn::Max, inputs[0], {-1}, true));
  const Value powers = exp(shifted);
  const Value total = sum(powers, {-1}, true);
  const Value y = logarithm ? shifted - log(total) : powers / total;
  return {guarded ? select(is_nan(y), 0, y) : y};
}

Values Softmax::backward(const Values&, const Values& outputs, const std::vector<bool>&,
                         const Values& cotangents) const {
  return {make<SoftmaxBackward>({outputs[0], cotangents[0]}, logarithm)};
}

Values SoftmaxBackward::decompose(const Values& inputs) const {
  const Value& y = inputs[0];
  const Value& dy = inputs[1];
  if (logarithm) return {dy - exp(y) * sum(dy, {-1}, true)};
  return {y * (dy - sum(y * dy, {-1}, true))};
}

Value softmax(const Value& x, int64_t axis) { return along(axis, x, false); }
Value log_softmax(const Value& x, int64_t axis) { return along(axis, x, true); }

Value log_sum_exp(const Value& x, const Axes& axes, bool keep_axes) {
  const Value largest = stop_gradient(reduce(Fn::Max, x, axes, true));
  const Value infinite = equal(abs(largest), std::numeric_limits<double>::infinity());
  const Value shift = select(infinite, 0, largest);
  const Value total = sum(exp(x - shift), axes, keep_axes);
  const auto fit = [&](const Value& kept) { return reshape(kept, total.shape()); };
  return select(fit(infinite), fit(largest), log(total) + fit(shift));
}

}  // namespace burnish::ir
