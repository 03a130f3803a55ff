#pragma once

// What every operator file needs. Each defines one `add_` function of families.h.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/errors.h"
#include "graph/builder.h"
#include "onnx/call.h"
#include "onnx/operators/families.h"
#include "ops/vectors.h"

namespace burnish::importer {

// Operators are written in the builder's vocabulary.
using namespace ir;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Axes in [0, rank), in the order given. Rejects one that is out of range or repeated.
Axes distinct_axes(Axes axes, int64_t rank);

/// first, first + 1, ..., rank - 1.
Axes axes_from(int64_t first, int64_t rank);

/// A matrix: the axes before `axis` make the rows.
Value flatten_at(const Value& x, int64_t axis);

/// The one element of `x`, with no axes.
Value as_scalar(const Value& x);

/// Floats narrower than float32 as float32, for sums and long formulas. Anything else as it is.
Value widened(const Value& x);

/// Rejects a table of this many entries, to be worked out while tracing, if there is no memory for it.
void require_table(double entries);

/// factor * x, with no node where the factor is one.
Value times(double factor, const Value& x);

/// x + addend, which may be absent.
Value plus(const Value& x, const Value& addend);

}  // namespace burnish::importer
