#pragma once

#include "graph/node.h"

// What operators on numbers do when they are given strings.
namespace burnish::importer {

/// A vector of strings.
ir::Value string_constant(const std::vector<std::string>& texts);

/// From strings to numbers, or back. Rejects a text that is no number, when it runs.
ir::Value cast_strings(const ir::Value& x, DType dtype);

ir::Value equal_strings(const ir::Value& a, const ir::Value& b);
ir::Value select_strings(const ir::Value& condition, const ir::Value& a, const ir::Value& b);

/// The int64 position of each element among `keys`, which are strings or numbers as x is, or `keys.size()` where it is
/// none of them. The last of equal keys counts, and NaN equals NaN.
ir::Value positions_among(const ir::Value& x, const Array& keys);

}  // namespace burnish::importer
