#pragma once

#include <optional>
#include <string>

#include "backend/backend.h"

namespace burnish::runtime {

/// What the reference evaluator gives for a launch's operands. The device is null for the host.
Arrays reference_results(const Device* device, const backend::KernelRequest& request,
                         const backend::Arguments& arguments);

/// Describes the first element of a launch's outputs that is further from `expected` than rounding explains.
/// `may_round` is for a kernel that rounds its operands below float32.
std::optional<std::string> first_difference(const Device* device, const Arrays& expected,
                                            const backend::Arguments& arguments, bool may_round = false);

}  // namespace burnish::runtime
