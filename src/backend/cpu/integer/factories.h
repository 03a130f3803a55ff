#pragma once

#include "backend/cpu/kernels.h"

namespace burnish::cpu {

using KernelFactory = KernelPtr (*)(const KernelRequest& request);

/// For the ops of ops/levels.h, and null for any other.
KernelFactory integer_factory_for(const ir::Op& op);

KernelPtr make_integer_convolution(const KernelRequest& request);

/// For a float32 product with a large constant matrix, one that rounds both operands to 8 bits. Null for any other.
KernelFactory rounding_factory_for(const KernelRequest& request);

}  // namespace burnish::cpu
