#pragma once

#include <string>
#include <vector>

#include "run/program.h"

namespace assay {

/// A shell command that runs these cases in one process, from the current folder. It holds no absolute path and no
/// value of the test's environment. `device` is the GPU that they had, if any.
std::string reproduction_command(const Program& program, const std::vector<const Test*>& tests,
                                 const std::string& device);

}  // namespace assay
