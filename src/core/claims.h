#pragma once

#include "core/shape.h"

// Checks of the arrays that a file says it holds. They are safe for whatever a damaged header claims.
namespace burnish {

/// NumPy's own limit.
constexpr int64_t kMostAxes = 64;

/// Rejects more axes than that. The caller names the place.
void require_few_axes(int64_t rank);

/// False for too many axes, for a negative length, and for a size that no file could hold.
bool is_plausible(const Type& type);

/// Whether an array of this type takes exactly that many bytes.
bool takes_bytes(const Type& type, int64_t bytes);

}  // namespace burnish
