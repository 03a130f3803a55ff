#include "core/dtype.h"

#include <array>

namespace burnish {
namespace {

struct Traits {
  std::string_view name;
  Kind kind;
  int bits;
};

// In the order of the enumeration.
constexpr auto kTraits = std::to_array<Traits>({
    {"bool", Kind::Bool, 8},           {"int8", Kind::Signed, 8},           {"int16", Kind::Signed, 16},
    {"int32", Kind::Signed, 32},       {"int64", Kind::Signed, 64},         {"uint8", Kind::Unsigned, 8},
    {"uint16", Kind::Unsigned, 16},    {"uint32", Kind::Unsigned, 32},      {"uint64", Kind::Unsigned, 64},
    {"float16", Kind::Float, 16},      {"bfloat16", Kind::Float, 16},       {"float32", Kind::Float, 32},
    {"float64", Kind::Float, 64},      {"complex64", Kind::Complex, 64},    {"complex128", Kind::Complex, 128},
    {"int4", Kind::Signed, 4},         {"uint4", Kind::Unsigned, 4},        {"int2", Kind::Signed, 2},
    {"uint2", Kind::Unsigned, 2},      {"float8_e4m3fn", Kind::Float, 8},   {"float8_e4m3fnuz", Kind::Float, 8},
    {"float8_e5m2", Kind::Float, 8},   {"float8_e5m2fnuz", Kind::Float, 8}, {"float8_e8m0fnu", Kind::Float, 8},
    {"float4_e2m1fn", Kind::Float, 4}, {"float6_e2m3fn", Kind::Float, 6},   {"float6_e3m2fn", Kind::Float, 6},
    {"string", Kind::String, 64},
});

const Traits& traits(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return traits(dtype).name; }
size_t size_of(DType dtype) { return (traits(dtype).bits + 7) / 8; }
Kind kind_of(DType dtype) { return traits(dtype).kind; }
int bits_of(DType dtype) { return traits(dtype).bits; }

DType real_of(DType dtype) {
  if (dtype == DType::Complex64) return DType::Float32;
  return dtype == DType::Complex128 ? DType::Float64 : dtype;
}

}  // namespace burnish
