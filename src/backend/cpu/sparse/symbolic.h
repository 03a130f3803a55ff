#pragma once

#include "core/sparse/pattern.h"

namespace burnish::cpu {

/// The pattern of a b, member by member, which is found once for each pair of patterns. A row's columns are in the
/// order in which products first fall on them, whatever the thread count.
/// Rejects a result that memory would not hold together with its values of `dtype`.
csr::PatternPtr product_pattern(const csr::PatternPtr& a, const csr::PatternPtr& b, DType dtype, int threads);

}  // namespace burnish::cpu
