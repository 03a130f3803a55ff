#pragma once

#include "results/results.h"
#include "support/output_file.h"

namespace assay {

/// One testsuite per target. Retries use Surefire's elements, which CI systems know.
void write_junit(const Report& report, const Sink& sink);

}  // namespace assay
