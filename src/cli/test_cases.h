#pragma once

#include <string>

#include "burnish/execution.h"

namespace burnish::cli {

/// Runs every case in ONNX's test-data layout at or under `folder`, and prints a line for each.
/// Throws an Error at the end if any failed.
void run_test_cases(const std::string& folder, const ExecutionOptions& execution);

}  // namespace burnish::cli
