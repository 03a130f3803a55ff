#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ctest/build_folder.h"
#include "results/redaction.h"
#include "run/options.h"
#include "run/program.h"

namespace assay {

struct Discovery {
  std::vector<Program> programs;
  std::string resource_spec_file;  // the command line's, or else the project's
  std::vector<std::string> files;  // those that the tests are made of, which no report may replace
};

/// The programs and cases behind the command line's paths and its preset. The redactor learns of their folders and
/// variables, and their names come back redacted. Throws InputError.
Discovery discover(const std::vector<std::string>& inputs, const std::optional<BuildFolder>& preset,
                   const RunOptions& options, Redactor& redactor);

}  // namespace assay
