#include "backend/cpu/convolution.h"

namespace burnish::cpu {

KernelPtr make_convolution(const KernelRequest& request) {
  const auto& op = product_as<ir::Convolution>(request);
  if (!request.inputs[0].layout.is_dense() || !all_dense(request, has_constant_filters(request, op) ? 2 : 1))
    return nullptr;
  if (KernelPtr kernel = make_depthwise_convolution(request, op)) return kernel;
  if (KernelPtr kernel = make_winograd_convolution(request, op)) return kernel;
  return make_direct_convolution(request, op);
}

}  // namespace burnish::cpu
