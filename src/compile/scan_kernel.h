#pragma once

#include "autodiff/scan.h"
#include "backend/backend.h"

namespace burnish::compile {

/// Replays a plan of the body once per step, so it works on any back end. Null if an operand is not dense.
backend::KernelPtr make_scan_kernel(const ir::Scan& scan, const backend::KernelRequest& request,
                                    const backend::Backend& backend);

}  // namespace burnish::compile
