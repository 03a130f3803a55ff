#pragma once

#include <string>
#include <vector>

#include "run/options.h"
#include "run/program.h"

namespace assay {

/// A program for each module under the paths, or under pytest's own default where there are none. A module that cannot
/// be imported is a failed case. The modules' files join `files`. Throws InputError.
std::vector<Program> collect_pytest_modules(const std::vector<std::string>& paths, const RunOptions& options,
                                            std::vector<std::string>& files);

}  // namespace assay
