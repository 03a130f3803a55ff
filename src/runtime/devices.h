#pragma once

#include <string>

#include "backend/backend.h"

namespace burnish::runtime {

/// The back end for a device name. Rejects one that is unknown or absent.
const backend::Backend& backend_for(const std::string& device, const std::string& precision = "fp32");

/// Zero if there is no CUDA module or no driver.
int gpu_count();

}  // namespace burnish::runtime
