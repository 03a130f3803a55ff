#pragma once

#include "burnish/dtype.h"

namespace burnish {

/// The value of a 16-, 8-, 6- or 4-bit float's bit pattern.
double decode_small_float(DType dtype, uint32_t bits);

/// Rounds to nearest, ties to even. Overflow gives infinity where the type has one, else NaN, else its largest value.
uint32_t encode_small_float(DType dtype, double value);

/// The largest finite value of any floating type.
double largest_finite(DType dtype);

}  // namespace burnish
