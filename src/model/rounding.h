#pragma once

#include "core/array.h"

namespace burnish::model {

/// Trained weights in their file's dtype.
///
/// A short run moves a weight by less than half the gap between two 16-bit numbers, so rounding to the nearest would
/// undo it. This rounds stochastically instead, which keeps the change on average. The draws depend on nothing but the
/// element's position, and a number that the dtype holds exactly is kept.
Array rounded_to(const Array& weight, DType dtype);

}  // namespace burnish::model
