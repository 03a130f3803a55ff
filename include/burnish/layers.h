#pragma once

#include <optional>
#include <utility>

#include "burnish/tensor.h"

// Layers are functions: their weights are arguments, and any state that they update is a result.
namespace burnish {

/// x [..., in] with a weight [out, in] and a bias [out].
BURNISH_API Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {});

/// `linear` for samples that are lists of features: integer indices [..., count] and their values. The weight is
/// [in, out], so that a feature is a row. Fill a short list with any index and a value of zero.
BURNISH_API Tensor sparse_linear(const Tensor& indices, const Tensor& values, const Tensor& weight,
                                 const std::optional<Tensor>& bias = {});

/// `sparse_linear` of each value over the largest magnitude that its feature has had, this batch included.
/// `largest` is [in] and starts at zero. Gives the result and the new `largest`, which has no derivative.
BURNISH_API std::pair<Tensor, Tensor> index_linear(const Tensor& indices, const Tensor& values, const Tensor& largest,
                                                   const Tensor& weight, const std::optional<Tensor>& bias = {});

/// The distances [..., out] from x [..., in] to the centres [out, in]. `scales` [out, in] multiplies each difference.
BURNISH_API Tensor euclidean(const Tensor& x, const Tensor& centres, const std::optional<Tensor>& scales = {});

/// Each is [channels].
struct BatchStatistics {
  Tensor mean, variance;
};

/// x is [batch, channels, any...], and the scale and bias are [channels].
BURNISH_API Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias,
                              const BatchStatistics& statistics, double epsilon = 1e-5);

/// `batch_norm` by the batch's own statistics. Also gives the running ones, moved by `momentum` of the way to the
/// batch's mean and its unbiased variance, as in PyTorch.
BURNISH_API std::pair<Tensor, BatchStatistics> batch_norm_training(const Tensor& x, const Tensor& scale,
                                                                   const Tensor& bias, const BatchStatistics& running,
                                                                   double momentum = 0.1, double epsilon = 1e-5);

/// Along the last axis, whose length the scale and bias have.
BURNISH_API Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon = 1e-5);

/// x / (bias + alpha * the mean of x² over `size` neighbouring channels)^beta, for x [batch, channels, any...].
BURNISH_API Tensor local_response_norm(const Tensor& x, int64_t size, double alpha = 1e-4, double beta = 0.75,
                                       double bias = 1);

/// Resize the last axes of x to `lengths`. Linear on two axes is bilinear, and on three trilinear. By default the
/// corners are aligned, as in Torch and not as in PyTorch or ONNX.
BURNISH_API Tensor upsample_nearest(const Tensor& x, const Shape& lengths);
BURNISH_API Tensor upsample_linear(const Tensor& x, const Shape& lengths, bool align_corners = true);

enum class PadMode : uint8_t { Constant, Reflect, Edge };

/// Pads the last axes of x, each by an amount before and an amount after. A negative amount crops.
BURNISH_API Tensor pad(const Tensor& x, const Axes& before, const Axes& after, PadMode mode = PadMode::Constant,
                       double value = 0);

/// All the tensors' elements as one vector, and that vector cut back into the shapes of `like`.
BURNISH_API Tensor flatten_parameters(const Tensors& parameters);
BURNISH_API Tensors unflatten_parameters(const Tensor& flat, const Tensors& like);

}  // namespace burnish
