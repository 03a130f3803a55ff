#pragma once

#include "graph/node.h"

// Each keeps its value and derivative finite wherever their limits are, infinite arguments included.
// relu, sigmoid and tanh are in graph/elementwise.h.
namespace burnish::ir {

/// x > 0 ? x : slope * x
Value leaky_relu(const Value& x, double slope);

/// leaky_relu with a slope that broadcasts to x.
Value prelu(const Value& x, const Value& slope);

/// x > threshold ? x : 0
Value thresholded_relu(const Value& x, double threshold);

/// x > 0 ? x : alpha * expm1(x)
Value elu(const Value& x, double alpha);

/// alpha * elu(x / alpha, 1)
Value celu(const Value& x, double alpha);

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluGamma = 1.0507009873554805;

/// gamma * elu(x, alpha)
Value selu(const Value& x, double alpha = kSeluAlpha, double gamma = kSeluGamma);

/// clamp(alpha * x + beta, 0, 1)
Value hard_sigmoid(const Value& x, double alpha, double beta);

/// x * hard_sigmoid(x, 1/6, 1/2)
Value hard_swish(const Value& x);

/// log(1 + exp(x))
Value softplus(const Value& x);

/// x / (1 + |x|)
Value softsign(const Value& x);

/// x * sigmoid(alpha * x). With alpha = 1 it is also called SiLU.
Value swish(const Value& x, double alpha = 1);

/// x * tanh(softplus(x))
Value mish(const Value& x);

/// x times the normal distribution function at x, and the usual approximation of that with tanh.
Value gelu(const Value& x);
Value gelu_tanh(const Value& x);

/// |x| > threshold ? x - sign(x) * bias : 0
Value shrink(const Value& x, double threshold, double bias);

}  // namespace burnish::ir
