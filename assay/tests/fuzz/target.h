#pragma once

#include <string_view>

namespace assay {

/// Reads any bytes as a result file, as CTest's list of tests, and as what a test program lists, prints and reports.
/// Any end but a result or an InputError is a finding, and so is a report of assay's own that it cannot read back.
void fuzz(std::string_view input);

}  // namespace assay
