#pragma once

#include <array>
#include <string>
#include <utility>

#include "results/results.h"
#include "support/files.h"

namespace assay {

/// Rises only when a key changes its meaning or goes. New keys may appear at any time.
constexpr int json_version = 1;

/// The keys that a case has only when their value is known.
inline constexpr std::array<std::pair<const char*, std::string Diagnosis::*>, 6> optional_diagnosis_fields = {
    {{"message", &Diagnosis::message},
     {"kernel_state", &Diagnosis::kernel_state},
     {"kernel_detail", &Diagnosis::kernel_detail},
     {"signal", &Diagnosis::signal},
     {"backtrace", &Diagnosis::backtrace},
     {"reproduce", &Diagnosis::reproduce}}};

void write_json(const Report& report, const Sink& sink);
std::string case_to_json(const Case& test);

}  // namespace assay
