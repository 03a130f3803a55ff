#pragma once

#include "onnx/call.h"
#include "onnx/registry.h"

// What the quantised operators share. They compute with floats that hold whole numbers: see whole_numbers.h.
namespace burnish::importer {

inline constexpr Role kQuantisationScale{Role::Setting, "quantisation scale"};

/// Rounds half to even, adds the zero point, which may be absent, and saturates. Where it does not saturate its
/// derivative is one, as if it did not round, so that gradients reach what lies before a quantised layer.
ir::Value to_integers(const ir::Value& scaled, const ir::Value& zero_point, DType dtype);

/// A scale or zero point of x, as floats. One that is a vector lies along `axis`.
ir::Value aligned(const ir::Value& parameter, const ir::Value& x, int64_t axis);

/// As floats, less the zero point, which may be absent.
ir::Value centred(const ir::Value& x, const ir::Value& zero_point, int64_t axis);

/// The exact int32 product of two matrices less their zero points.
ir::Value integer_matmul(const Call& n, const ir::Value& a, const ir::Value& a_zero, const ir::Value& b,
                         const ir::Value& b_zero);

/// (uint8 levels that span the range of x, their scale, their zero point)
ir::Values quantize_dynamically(const ir::Value& x);

/// One value for each block of an axis -> one for each of its `length` elements.
ir::Value repeated_over_blocks(const ir::Value& x, int64_t axis, int64_t block, int64_t length);

}  // namespace burnish::importer
