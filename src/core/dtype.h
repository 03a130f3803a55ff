#pragma once

#include "burnish/dtype.h"

namespace burnish {

enum class Kind : uint8_t { Bool, Signed, Unsigned, Float, Complex, String };

Kind kind_of(DType dtype);

/// Significant bits, which is less than the storage for the 6-, 4- and 2-bit types.
int bits_of(DType dtype);

inline bool is_float(DType dtype) { return kind_of(dtype) == Kind::Float; }
inline bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
inline bool is_complex(DType dtype) { return kind_of(dtype) == Kind::Complex; }
inline bool is_integer(DType dtype) { return kind_of(dtype) == Kind::Signed || kind_of(dtype) == Kind::Unsigned; }

/// True for the types that carry derivatives.
inline bool is_inexact(DType dtype) { return is_float(dtype) || is_complex(dtype); }

/// The type of a complex number's parts; any other type is returned as it is.
DType real_of(DType dtype);

/// Lets fmt print a DType.
inline std::string_view format_as(DType dtype) { return name_of(dtype); }

}  // namespace burnish
