#pragma once

#include "backend/cuda/services.h"
#include "cuda/driver.h"

// What the module asks of the libraries other than the driver. Each is loaded when it is first needed.
namespace burnish::cuda {

std::string nvrtc_version();
std::string compile_with_nvrtc(const std::string& source, int architecture);

/// `handle` is the library's own for this GPU, made here if it is null.
Planned plan_with_cublas(const Queue& queue, void*& handle, const ProductCall& call);
Planned plan_with_cudnn(const Queue& queue, void*& handle, const ConvolutionCall& call);
Planned plan_with_cudnn(const Queue& queue, void*& handle, const AttentionCall& call);
std::string cudnn_version();

void all_reduce_with_nccl(const std::vector<Queue>& queues, const std::vector<Summand>& summands);

}  // namespace burnish::cuda
