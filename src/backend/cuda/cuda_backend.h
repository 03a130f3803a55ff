#pragma once

#include "backend/backend.h"
#include "backend/cuda/services.h"

namespace burnish::cuda {

/// Rejects with which of the module, the driver and the device is missing.
const backend::Backend& cuda_backend(int ordinal, Precision precision);

/// Zero if there is no module or no driver.
int gpu_count();

}  // namespace burnish::cuda
