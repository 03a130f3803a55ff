#pragma once

#include <string>

#include "results/results.h"
#include "support/output_file.h"

namespace assay {

/// Rises only when a key changes its meaning or goes. New keys may appear at any time.
constexpr int json_version = 1;

void write_json(const Report& report, const Sink& sink);
std::string case_to_json(const Case& test);

}  // namespace assay
