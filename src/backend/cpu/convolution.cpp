#include "backend/cpu/convolution.h"

namespace burnish::cpu {

KernelPtr make_convolution(const KernelRequest& request, Bf16Unit unit) {
  const auto& op = product_as<ir::Convolution>(request);
  if (!request.inputs[0].layout.is_dense() || !all_dense(request, has_constant_filters(request, op) ? 2 : 1))
    return nullptr;
  if (KernelPtr kernel = make_depthwise_convolution(request, op)) return kernel;
  // Winograd's transforms would magnify bfloat16's rounding, so they are for float32. They save more than AVX-512's
  // and NEON's dot products do, which at best double the multiplications in a cycle, and less than AMX.
  if (unit == Bf16Unit::None || unit == Bf16Unit::Avx512 || unit == Bf16Unit::Neon) {
    if (KernelPtr kernel = make_winograd_convolution(request, op)) return kernel;
  }
  return make_direct_convolution(request, op, unit);
}

}  // namespace burnish::cpu
