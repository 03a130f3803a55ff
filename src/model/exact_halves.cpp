#include "model/exact_halves.h"

#include <algorithm>
#include <span>

namespace burnish::model {

bool fits_bfloat16(const Array& array) {
  return array.dtype() == DType::Float32 && std::ranges::all_of(std::span(array.data<uint32_t>(), array.size()),
                                                                [](uint32_t bits) { return bits << 16 == 0; });
}

Array as_bfloat16(const Array& array) {
  Array halves = Array::uninitialized({DType::BFloat16, array.shape()});
  std::ranges::transform(std::span(array.data<uint32_t>(), array.size()), halves.data<uint16_t>(),
                         [](uint32_t bits) { return static_cast<uint16_t>(bits >> 16); });
  return halves;
}

Array widened_to(DType dtype, const Array& array) {
  if (!array || dtype != DType::Float32 || array.dtype() != DType::BFloat16) return array;
  Array wide = Array::uninitialized({dtype, array.shape()});
  std::ranges::transform(std::span(array.data<uint16_t>(), array.size()), wide.data<uint32_t>(),
                         [](uint16_t bits) { return uint32_t{bits} << 16; });
  return wide;
}

}  // namespace burnish::model
