#pragma once

#include "backend/backend.h"

namespace burnish::cuda {

/// For a node with no CUDA kernel: copies its operands to the host, runs the reference there, and copies the results
/// back. With BURNISH_CUDA_STRICT set, fails for a node that docs/cuda.md does not list.
backend::KernelPtr make_fallback(const Device& device, const backend::KernelRequest& request, bool is_oversized);

/// Each kind of node that this process has made a fallback for.
std::vector<std::string> fallbacks();

}  // namespace burnish::cuda
