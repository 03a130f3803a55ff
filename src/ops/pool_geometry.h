#pragma once

#include "graph/node.h"
#include "graph/window.h"

namespace burnish::ir {

// In each of these, x is the channels-first input, and the other values are channels-last results of pooling it.

/// `ceil_mode` is more padding at the end: enough for a last, partial window, unless that would start in the padding.
Window with_partial_windows(Window window, const Value& x);

/// From each window's chosen tap to that element's position in the flattened x.
Value tap_positions(const Value& taps, const Window& window, const Value& x, bool column_major);

/// How many taps of each window count towards its average: those on the data, and perhaps those on declared padding.
Value tap_counts(const Value& sums, const Window& declared, const Value& x, bool counts_padding);

}  // namespace burnish::ir
