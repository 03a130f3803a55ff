#include "ops/activations.h"

#include <numbers>

#include "core/errors.h"
#include "graph/elementwise.h"

namespace burnish::ir {
namespace {

Value times(double factor, const Value& x) { return factor == 1 ? x : factor * x; }

// A gate's argument, cut off where even a float64 gate has saturated. Without it, the derivative of x * gate(x) at
// infinity would be infinity times zero.
Value saturated(const Value& x) {
  constexpr double kSaturation = 1000;
  return clamp(x, -kSaturation, kSaturation);
}

// gate * x, but zero where the gate is shut, even if x is infinite.
Value gated(const Value& gate, const Value& x) { return scale(gate, x); }

}  // namespace

Value leaky_relu(const Value& x, double slope) { return slope == 0 ? relu(x) : select(greater(x, 0), x, slope * x); }

Value prelu(const Value& x, const Value& slope) {
  if (broadcast_shapes(x.shape(), slope.shape()) != x.shape()) {
    reject("the slope {} does not broadcast to the input {}", to_string(slope.shape()), to_string(x.shape()));
  }
  return select(greater(x, 0), x, slope * x);
}

Value thresholded_relu(const Value& x, double threshold) { return select(greater(x, threshold), x, 0); }
Value elu(const Value& x, double alpha) { return select(greater(x, 0), x, times(alpha, map(Fn::Expm1, {x}))); }
Value celu(const Value& x, double alpha) { return select(greater(x, 0), x, alpha * map(Fn::Expm1, {x / alpha})); }
Value selu(const Value& x, double alpha, double gamma) { return gamma * elu(x, alpha); }
Value hard_sigmoid(const Value& x, double alpha, double beta) { return clamp(alpha * x + beta, 0, 1); }
Value hard_swish(const Value& x) { return gated(hard_sigmoid(x, 1.0 / 6, 0.5), x); }
Value softplus(const Value& x) { return map(Fn::Softplus, {x}); }

// The second form's derivative has no cancellation in the tails.
Value softsign(const Value& x) {
  const Value length = abs(x);
  const Value divisor = 1 + length;
  return select(less(length, 1), x / divisor, map(Fn::Sign, {x}) * (1 - 1 / divisor));
}

Value swish(const Value& x, double alpha) { return gated(sigmoid(saturated(times(alpha, x))), x); }
Value mish(const Value& x) { return gated(tanh(softplus(saturated(x))), x); }
Value gelu(const Value& x) { return map(Fn::Gelu, {x}); }

// (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its accuracy in the negative tail.
Value gelu_tanh(const Value& x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;
  const Value z = saturated(x);
  return gated(sigmoid(z * (kLinear + kCubic * (z * z))), x);
}

Value shrink(const Value& x, double threshold, double bias) {
  return select(less(x, -threshold), x + bias, select(greater(x, threshold), x - bias, 0));
}

}  // namespace burnish::ir
