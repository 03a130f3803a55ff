#pragma once

#include <string>
#include <vector>

#include "run/options.h"
#include "run/program.h"

namespace assay {

/// The programs and cases behind the command line's test programs and build folders. Throws InputError.
std::vector<Program> discover(const std::vector<std::string>& inputs, const RunOptions& options);

}  // namespace assay
