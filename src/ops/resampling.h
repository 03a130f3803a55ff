#pragma once

#include "graph/node.h"

// Each changes the length of one axis, so a layer over several axes applies it to each in turn.
namespace burnish::ir {

/// Replaces an axis with two: `count` windows, `stride` apart, and their `size` taps, `dilation` apart.
Value windows_along(const Value& x, int64_t axis, int64_t count, int64_t size, int64_t stride, int64_t dilation);

/// Window i spans floor(i * in / out) up to ceil((i + 1) * in / out).
Value adaptive_max(const Value& x, int64_t axis, int64_t length);
Value adaptive_mean(const Value& x, int64_t axis, int64_t length);

/// The maxima of `length` windows at the starts of fractional pooling. `offset` broadcasts to x, with length one there.
Value fractional_max(const Value& x, int64_t axis, int64_t size, int64_t length, const Value& offset);

/// As PyTorch's `interpolate` places its samples.
Value resample_nearest(const Value& x, int64_t axis, int64_t length);
Value resample_linear(const Value& x, int64_t axis, int64_t length, bool align_corners);

}  // namespace burnish::ir
