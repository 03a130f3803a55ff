#pragma once

#include <optional>

#include "burnish/tensor.h"

// Each takes floating-point tensors, and stays finite wherever its limit is. tanh, abs, square, sqrt and clamp (which
// is Torch's HardTanh) are in operations.h.
namespace burnish {

BURNISH_API Tensor relu(const Tensor& x);
BURNISH_API Tensor relu6(const Tensor& x);

/// x > 0 ? x : slope * x
BURNISH_API Tensor leaky_relu(const Tensor& x, double slope = 0.01);

/// leaky_relu with a slope that broadcasts to x from the right: [C,1,1] gives NCHW images one for each channel.
BURNISH_API Tensor prelu(const Tensor& x, const Tensor& slope);

/// leaky_relu with a random slope for each element, from a key as in random.h. With no key, the slope is the midpoint.
BURNISH_API Tensor rrelu(const Tensor& x, const std::optional<Tensor>& key = {}, double lower = 1.0 / 8,
                         double upper = 1.0 / 3);

/// x > limit ? x : otherwise. With the default `otherwise` it is ONNX's ThresholdedRelu.
BURNISH_API Tensor threshold(const Tensor& x, double limit = 1e-6, double otherwise = 0);

/// |x| > lambda ? x - sign(x) * lambda : 0
BURNISH_API Tensor soft_shrink(const Tensor& x, double lambda = 0.5);

/// x > 0 ? x : alpha * expm1(x)
BURNISH_API Tensor elu(const Tensor& x, double alpha = 1);

/// gamma * elu(x, alpha)
BURNISH_API Tensor selu(const Tensor& x, double alpha = 1.6732632423543772, double gamma = 1.0507009873554805);

/// x times the normal distribution function at x.
BURNISH_API Tensor gelu(const Tensor& x);

/// x * sigmoid(x)
BURNISH_API Tensor silu(const Tensor& x);

BURNISH_API Tensor sigmoid(const Tensor& x);
BURNISH_API Tensor log_sigmoid(const Tensor& x);

/// clamp(alpha * x + beta, 0, 1), with ONNX's defaults. PyTorch's alpha is 1/6.
BURNISH_API Tensor hard_sigmoid(const Tensor& x, double alpha = 0.2, double beta = 0.5);

/// alpha * tanh(beta * x)
BURNISH_API Tensor scaled_tanh(const Tensor& x, double alpha, double beta);

/// log(1 + exp(beta * x)) / beta
BURNISH_API Tensor softplus(const Tensor& x, double beta = 1);

/// alpha * softplus(beta * x)
BURNISH_API Tensor parametric_softplus(const Tensor& x, double alpha, double beta);

/// x / (1 + |x|)
BURNISH_API Tensor softsign(const Tensor& x);

/// The first half of an axis, times the sigmoid of the second.
BURNISH_API Tensor glu(const Tensor& x, int64_t axis = -1);

BURNISH_API Tensor softmax(const Tensor& x, int64_t axis = -1);
BURNISH_API Tensor log_softmax(const Tensor& x, int64_t axis = -1);

}  // namespace burnish
