#pragma once

#include "graph/node.h"

namespace burnish::ir {

// Each axis has an amount before and an amount after. A negative amount crops.

/// `filling` is a scalar.
Value pad_with(const Value& x, const Value& filling, const Axes& before, const Axes& after);

/// `mode` is "reflect", "edge" or "wrap".
Value pad_by_repeating(const Value& x, std::string_view mode, const Axes& before, const Axes& after);

}  // namespace burnish::ir
