#pragma once

#include <functional>

#include "ops/sparse/matrix.h"

// An operand is a matrix or a batch of them. A single one is shared across the other's batch.
namespace burnish::ir {

/// The symbolic phase: the pattern of a product, member by member, whose values will be of this dtype.
using Symbolic = std::function<csr::PatternPtr(const csr::PatternPtr& a, const csr::PatternPtr& b, DType dtype)>;

Sparse matmul(const Sparse& a, const Sparse& b, const Symbolic& symbolic);
Value matmul(const Sparse& a, const Value& b);
Value matmul(const Value& a, const Sparse& b);

/// The product of two dense operands, at the entries of `like` alone.
Sparse sampled_matmul(const Value& a, const Value& b, const Sparse& like);

/// The gradients of the values of `a` and `b`, for a cotangent of their product that may have any pattern.
/// So the product's own pattern is never needed.
std::pair<Value, Value> matmul_gradients(const Sparse& a, const Sparse& b, const Sparse& cotangent);

/// The type of a product. Rejects operands that do not fit.
Type product_type(const Type& a, const Type& b);

}  // namespace burnish::ir
