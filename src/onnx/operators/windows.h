#pragma once

#include "graph/window.h"
#include "onnx/call.h"

namespace burnish::importer {

/// The lengths after the batch and the channels.
Shape spatial_shape(const ir::Value& x);

/// A window of this size with the node's `strides`, `dilations` and `pads`. Rejects malformed ones.
ir::Window declared_window(const Call& n, const Shape& size);

/// The same, with `auto_pad` worked out for an input of these spatial lengths.
ir::Window window_over(const Call& n, const Shape& size, const Shape& lengths);

/// The node's convolution of x [batch, in, spatial...] with w [out, in / group, window...]. The bias may be absent.
ir::Value convolve(const Call& n, const ir::Value& x, const ir::Value& w, const ir::Value& bias);

}  // namespace burnish::importer
