#pragma once

#include <functional>

#include "burnish/tensor.h"
#include "graph/node.h"
#include "graph/window.h"

// What the convolutions and the pools share.
namespace burnish::api {

/// One entry for each of `rank` axes, from a list of that many, of one, or of none.
Axes per_axis(const Axes& given, int64_t rank, int64_t fallback, std::string_view what);

ir::Window window_of(const Shape& size, const Axes& strides, const Axes& padding, const Axes& dilations);

/// Applies a layer over `rank` spatial axes, lending x a batch axis if it is one sample.
Tensor with_batch(const Tensor& x, int64_t rank, const std::function<ir::Value(const ir::Value&)>& layer);

}  // namespace burnish::api
