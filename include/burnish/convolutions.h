#pragma once

#include <optional>

#include "burnish/tensor.h"

// x is [batch, channels, spatial...] with any number of spatial axes, or one sample with no batch axis.
namespace burnish {

/// A list has an entry for each spatial axis, one for all of them, or none for the default.
struct ConvolutionOptions {
  Axes strides;
  Axes padding;  // zeros, on both sides
  Axes dilations;

  /// As many groups as channels make it depthwise.
  int64_t groups = 1;
};

/// The filters are [out, in / groups, window...], and the bias is [out].
BURNISH_API Tensor convolution(const Tensor& x, const Tensor& filters, const std::optional<Tensor>& bias = {},
                               const ConvolutionOptions& options = {});

/// The adjoint of `convolution`, with filters [in, out / groups, window...]. `output_padding`, which is less than the
/// stride, lengthens the result at its end.
BURNISH_API Tensor transposed_convolution(const Tensor& x, const Tensor& filters,
                                          const std::optional<Tensor>& bias = {},
                                          const ConvolutionOptions& options = {}, const Axes& output_padding = {});

/// A convolution with filters of its own at each position of the result: they are [positions..., out, in, window...],
/// and the bias is [out, positions...]. It has one group.
BURNISH_API Tensor local_convolution(const Tensor& x, const Tensor& filters, const std::optional<Tensor>& bias = {},
                                     const ConvolutionOptions& options = {});

}  // namespace burnish
