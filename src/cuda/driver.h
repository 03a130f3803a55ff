#pragma once

#include <cuda.h>

#include "cuda/library.h"

namespace burnish::cuda {

struct Driver {
  Library library{"libcuda.so.1", "the NVIDIA driver", "install it"};

  std::string describe(CUresult status) const {
    const char* name = "an unknown error";
    const char* meaning = "";
    const bool is_known = cuGetErrorName.attempt(status, &name) == CUDA_SUCCESS &&
                          cuGetErrorString.attempt(status, &meaning) == CUDA_SUCCESS;
    return is_known ? fmt::format("{} ({})", name, meaning) : fmt::format("error {}", static_cast<int>(status));
  }

  BURNISH_ENTRY(Driver, cuGetErrorName);
  BURNISH_ENTRY(Driver, cuGetErrorString);
  BURNISH_ENTRY(Driver, cuInit);
  BURNISH_ENTRY(Driver, cuDriverGetVersion);
  BURNISH_ENTRY(Driver, cuDeviceGetCount);
  BURNISH_ENTRY(Driver, cuDeviceGet);
  BURNISH_ENTRY(Driver, cuDeviceGetName);
  BURNISH_ENTRY(Driver, cuDeviceGetAttribute);
  BURNISH_ENTRY(Driver, cuDevicePrimaryCtxRetain);
  BURNISH_ENTRY(Driver, cuCtxPushCurrent);
  BURNISH_ENTRY(Driver, cuCtxPopCurrent);
  BURNISH_ENTRY(Driver, cuMemAlloc);
  BURNISH_ENTRY(Driver, cuMemFree);
  BURNISH_ENTRY(Driver, cuMemHostAlloc);
  BURNISH_ENTRY(Driver, cuMemHostGetDevicePointer);
  BURNISH_ENTRY(Driver, cuMemcpyHtoDAsync);
  BURNISH_ENTRY(Driver, cuMemcpyDtoHAsync);
  BURNISH_ENTRY(Driver, cuMemcpyDtoDAsync);
  BURNISH_ENTRY(Driver, cuStreamCreate);
  BURNISH_ENTRY(Driver, cuStreamSynchronize);
  BURNISH_ENTRY(Driver, cuStreamWaitEvent);
  BURNISH_ENTRY(Driver, cuStreamBeginCapture);
  BURNISH_ENTRY(Driver, cuStreamEndCapture);
  BURNISH_ENTRY(Driver, cuEventCreate);
  BURNISH_ENTRY(Driver, cuEventRecord);
  BURNISH_ENTRY(Driver, cuEventSynchronize);
  BURNISH_ENTRY(Driver, cuEventElapsedTime);
  BURNISH_ENTRY(Driver, cuEventDestroy);
  BURNISH_ENTRY(Driver, cuGraphInstantiateWithFlags);
  BURNISH_ENTRY(Driver, cuGraphLaunch);
  BURNISH_ENTRY(Driver, cuGraphDestroy);
  BURNISH_ENTRY(Driver, cuGraphExecDestroy);
  BURNISH_ENTRY(Driver, cuModuleLoadData);
  BURNISH_ENTRY(Driver, cuModuleGetFunction);
  BURNISH_ENTRY(Driver, cuLaunchKernel);
};
inline const Driver& driver() { return loaded<Driver>(); }

/// While it lives, this thread's calls go to a context. Afterwards they go where they went, which may be PyTorch's.
class InContext {
 public:
  explicit InContext(CUcontext context) { driver().cuCtxPushCurrent(context); }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    CUcontext left = nullptr;
    driver().cuCtxPopCurrent.attempt(&left);
  }
};

/// What a library's calls need to know of a GPU.
struct Queue {
  int ordinal;
  CUcontext context;
  CUstream stream;
};

inline CUdeviceptr number_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
inline void* pointer_to(CUdeviceptr number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace burnish::cuda
