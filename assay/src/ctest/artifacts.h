#pragma once

#include "ctest/properties.h"
#include "results/results.h"

namespace assay {

/// Gives the case its measurements, and its attached files as they are now.
void attach_artifacts(const Artifacts& artifacts, Case& test);

}  // namespace assay
