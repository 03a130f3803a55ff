#pragma once

#include <optional>
#include <vector>

#include "ctest/build_folder.h"
#include "run/options.h"
#include "run/program.h"

namespace assay {

/// A program whose cases may still have to be listed.
struct Candidate {
  Program program;
  std::optional<Program> as_plain_command;  // for a CTest test that turns out not to list its cases
};

/// The folder's tests. One that is a program of a known framework is left to be listed, case by case.
std::vector<Candidate> candidates_in(const BuildFolder& folder, const RunOptions& options);

}  // namespace assay
