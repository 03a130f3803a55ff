#pragma once

#include <string>

#include "backend/backend.h"

namespace burnish::runtime {

/// The back end for a device name. Rejects one that is unknown or absent.
const backend::Backend& backend_for(const std::string& device, const std::string& precision = "fp32");

/// False if the device computes in float32 although another precision is asked for.
bool is_precision_used(const std::string& device, const std::string& precision);

/// Zero if there is no CUDA module or no driver.
int gpu_count();

}  // namespace burnish::runtime
