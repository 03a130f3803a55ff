#pragma once

#include "backend/backend.h"

namespace burnish::cuda {

/// For a node with no CUDA kernel: copies its operands to the host, runs the reference there, and copies the results
/// back. With BURNISH_CUDA_STRICT set, fails for a node that docs/cuda.md does not list.
backend::KernelPtr make_fallback(const Device& device, const backend::KernelRequest& request, bool is_oversized);

/// Each kind of node that this process has made a fallback for.
std::vector<std::string> fallbacks();

/// Below this many multiplications any way of doing a product takes microseconds.
constexpr double kLargeProduct = 1e7;

/// Notes that a library declined a call, which slower kernels then do. With BURNISH_CUDA_STRICT set, fails for a large
/// one.
void report_declined(std::string_view library, const std::string& subject, const std::string& refusal,
                     double multiplications);

/// A sentence for each reason that a library has given this process, with the largest call that it declined for it.
std::vector<std::string> declined_calls();

}  // namespace burnish::cuda
