#pragma once

#include <cudnn.h>

#include <algorithm>
#include <array>

#include "cuda/driver.h"

namespace burnish::cuda {

struct Cudnn {
  Library library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR), "cuDNN", "install it"};

  std::string describe(cudnnStatus_t status) const {
    std::array<char, 400> reason{};
    library.find<decltype(::cudnnGetLastErrorString)>("cudnnGetLastErrorString")(reason.data(), reason.size());
    std::ranges::replace(reason, '\n', ' ');
    return fmt::format("{} ({})", library.find<decltype(::cudnnGetErrorString)>("cudnnGetErrorString")(status),
                       reason.data());
  }
  size_t version() const { return library.find<decltype(::cudnnGetVersion)>("cudnnGetVersion")(); }

  BURNISH_ENTRY(Cudnn, cudnnCreate);
  BURNISH_ENTRY(Cudnn, cudnnSetStream);
  BURNISH_ENTRY(Cudnn, cudnnCreateTensorDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnDestroyTensorDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetTensorNdDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnCreateFilterDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnDestroyFilterDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetFilterNdDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnCreateConvolutionDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnDestroyConvolutionDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetConvolutionNdDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnSetConvolutionGroupCount);
  BURNISH_ENTRY(Cudnn, cudnnSetConvolutionMathType);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionForwardAlgorithm_v7);
  BURNISH_ENTRY(Cudnn, cudnnFindConvolutionForwardAlgorithm);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionForwardWorkspaceSize);
  BURNISH_ENTRY(Cudnn, cudnnConvolutionForward);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardDataAlgorithm_v7);
  BURNISH_ENTRY(Cudnn, cudnnFindConvolutionBackwardDataAlgorithm);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardDataWorkspaceSize);
  BURNISH_ENTRY(Cudnn, cudnnConvolutionBackwardData);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  BURNISH_ENTRY(Cudnn, cudnnFindConvolutionBackwardFilterAlgorithm);
  BURNISH_ENTRY(Cudnn, cudnnGetConvolutionBackwardFilterWorkspaceSize);
  BURNISH_ENTRY(Cudnn, cudnnConvolutionBackwardFilter);
  BURNISH_ENTRY(Cudnn, cudnnBackendCreateDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnBackendDestroyDescriptor);
  BURNISH_ENTRY(Cudnn, cudnnBackendSetAttribute);
  BURNISH_ENTRY(Cudnn, cudnnBackendGetAttribute);
  BURNISH_ENTRY(Cudnn, cudnnBackendFinalize);
  BURNISH_ENTRY(Cudnn, cudnnBackendExecute);
};
inline const Cudnn& cudnn() { return loaded<Cudnn>(); }

/// `handle` is this GPU's, made here if it is null. Call it in the GPU's context.
inline cudnnHandle_t cudnn_handle(const Queue& queue, void*& handle) {
  if (handle != nullptr) return static_cast<cudnnHandle_t>(handle);
  cudnnHandle_t made = nullptr;
  cudnn().cudnnCreate(&made);
  cudnn().cudnnSetStream(made, queue.stream);
  handle = made;
  return made;
}

}  // namespace burnish::cuda
