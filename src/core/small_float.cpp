#include "core/small_float.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "core/dtype.h"
#include "core/errors.h"

namespace burnish {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Format {
  int mantissa_bits;
  int bias;
  uint32_t sign;     // the sign bit
  uint32_t largest;  // the code of the largest finite value
  bool has_infinity;
  std::optional<uint32_t> nan;  // equal to `sign` where NaN takes the place of negative zero
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return {10, 15, 0x8000, 0x7BFF, true, 0x7E00};
    case DType::BFloat16:
      return {7, 127, 0x8000, 0x7F7F, true, 0x7FC0};
    case DType::Float8E4M3FN:
      return {3, 7, 0x80, 0x7E, false, 0x7F};
    case DType::Float8E4M3FNUZ:
      return {3, 8, 0x80, 0x7F, false, 0x80};
    case DType::Float8E5M2:
      return {2, 15, 0x80, 0x7B, true, 0x7E};
    case DType::Float8E5M2FNUZ:
      return {2, 16, 0x80, 0x7F, false, 0x80};
    case DType::Float4E2M1:
      return {1, 1, 0x8, 0x7, false, std::nullopt};
    case DType::Float6E2M3:
      return {3, 1, 0x20, 0x1F, false, std::nullopt};
    case DType::Float6E3M2:
      return {2, 3, 0x20, 0x1F, false, std::nullopt};
    default:
      fail("{} is not a small floating type", dtype);
  }
}

// E8M0 is a bare exponent, with no sign, zero or mantissa.
constexpr int kBareExponentBias = 127;
constexpr uint32_t kBareExponentNaN = 0xFF;

uint32_t encode_bare_exponent(double value) {
  if (!(value > 0) || std::isinf(value)) return kBareExponentNaN;
  int exponent = 0;
  if (std::frexp(value, &exponent) < 0.75) --exponent;
  return std::clamp<int>(exponent + kBareExponentBias, 0, kBareExponentNaN);
}

}  // namespace

double decode_small_float(DType dtype, uint32_t bits) {
  if (dtype == DType::Float8E8M0) {
    return bits == kBareExponentNaN ? kNaN : std::ldexp(1.0, static_cast<int>(bits) - kBareExponentBias);
  }
  const Format format = format_of(dtype);
  if (bits == format.nan) return kNaN;
  const uint32_t code = bits & (format.sign - 1);
  const double sign = (bits & format.sign) != 0 ? -1 : 1;
  if (code > format.largest) {
    return std::copysign(format.has_infinity && code == format.largest + 1 ? kInfinity : kNaN, sign);
  }
  const int exponent = static_cast<int>(code >> format.mantissa_bits);
  const uint32_t unit = 1U << format.mantissa_bits;
  const uint32_t significand = (code & (unit - 1)) + (exponent > 0 ? unit : 0);
  return sign * std::ldexp(significand, std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

uint32_t encode_small_float(DType dtype, double value) {
  if (dtype == DType::Float8E8M0) return encode_bare_exponent(value);
  const Format format = format_of(dtype);
  const uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan ? *format.nan | sign : format.sign;
  const double magnitude = std::abs(value);
  double code = kInfinity;
  if (std::isfinite(magnitude)) {
    const int lowest = 1 - format.bias;
    const int exponent = magnitude == 0 ? lowest : std::max(std::ilogb(magnitude), lowest);
    // A significand that rounds up to the next power of two carries into the exponent by itself.
    code = std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent)) +
           std::ldexp(exponent - lowest, format.mantissa_bits);
  }
  if (code > format.largest) {
    return sign | (format.has_infinity ? format.largest + 1 : format.nan.value_or(format.largest));
  }
  if (code == 0 && format.nan == format.sign) return 0;
  return sign | static_cast<uint32_t>(code);
}

double largest_finite(DType dtype) {
  if (dtype == DType::Float32) return std::numeric_limits<float>::max();
  if (dtype == DType::Float64) return std::numeric_limits<double>::max();
  return decode_small_float(dtype, dtype == DType::Float8E8M0 ? kBareExponentNaN - 1 : format_of(dtype).largest);
}

}  // namespace burnish
