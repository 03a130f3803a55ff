#pragma once

#include <string>

#include "results/results.h"

namespace assay {

/// The counts, the failures by cause and the flaky cases. It stays well under the 1 MiB that GitHub shows.
std::string markdown_summary(const Report& report);

/// A GitHub workflow command for each failure, up to 50. Files are named from `workspace`, the repository's root.
std::string github_annotations(const Report& report, const std::string& workspace);

}  // namespace assay
