#include "model/rounding.h"

#include <cmath>

namespace burnish::model {
namespace {

// From 0 to 1, by SplitMix64's finaliser.
double draw_at(uint64_t position) {
  uint64_t bits = (position + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

}  // namespace

Array rounded_to(const Array& weight, DType dtype) {
  Array result = weight.converted(dtype);
  if (weight.dtype() != DType::Float32 || (dtype != DType::Float16 && dtype != DType::BFloat16)) return result;
  for (int64_t i = 0; i < weight.size(); ++i) {
    const double exact = weight.data<float>()[i];
    const auto nearest = result.get<double>(i);
    if (nearest == exact || !std::isfinite(nearest)) continue;
    // Both formats order their magnitudes as their bits.
    uint16_t& bits = result.data<uint16_t>()[i];
    const uint16_t nearest_bits = bits;
    bits += std::abs(exact) > std::abs(nearest) ? 1 : -1;
    const auto other = result.get<double>(i);
    if (!(draw_at(i) < (exact - nearest) / (other - nearest))) bits = nearest_bits;
  }
  return result;
}

}  // namespace burnish::model
