#pragma once

#include "core/sparse/pattern.h"

namespace burnish::cpu {

/// The pattern of a b, member by member, which is found once for each pair of patterns. It does not depend on the
/// thread count.
/// Rejects a result that memory would not hold together with its values of `dtype`.
csr::PatternPtr product_pattern(const csr::PatternPtr& a, const csr::PatternPtr& b, DType dtype, int threads);

}  // namespace burnish::cpu
