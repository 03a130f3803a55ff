#pragma once

#include <functional>
#include <string>

#include "results/results.h"
#include "run/plan.h"

namespace assay {

/// Called for one case at a time, when its verdict is final.
using CaseListener = std::function<void(const std::string& target, const Case& test)>;

/// Runs the plan. After an interrupt it returns what is known, with the cases that never began as suppressed.
Report run_plan(Plan plan, const RunOptions& options, const CaseListener& listener);

}  // namespace assay
