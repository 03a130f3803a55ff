#pragma once

#include <string>

#include "ctest/build_folder.h"
#include "run/options.h"

namespace assay {

/// Reads a test preset of the project in the current folder, and fills in the options that the command line left
/// unset. Throws InputError.
BuildFolder apply_test_preset(const std::string& name, RunOptions& options);

}  // namespace assay
