#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "burnish/export.h"

namespace burnish {

/// The length of each axis, outermost first. Empty for a scalar.
using Shape = std::vector<int64_t>;

/// An element type. Those narrower than a byte take a byte each in memory.
enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
  Int4,
  UInt4,
  Int2,
  UInt2,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0,
  Float4E2M1,
  Float6E2M3,
  Float6E3M2,

  /// Text of any length. It has no arithmetic, and no bytes that a caller may read or write.
  String,
};

/// NumPy's name for the type, such as "float32".
BURNISH_API std::string_view name_of(DType dtype);

/// Bytes per element in memory.
BURNISH_API size_t size_of(DType dtype);

/// The DType of a C++ arithmetic or complex type.
template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::Float64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return DType::Complex64;
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    return DType::Complex128;
  } else {
    static_assert(std::is_integral_v<T>, "no DType matches this type");
    constexpr int width = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::Int8 : DType::UInt8) + width);
  }
}

}  // namespace burnish
