#pragma once

#include "burnish/detail/options.h"
#include "cli/command.h"

namespace burnish::cli {

/// Calls `work` with the options and their strategy. In an MPI job only rank 0 prints, and another reports only a
/// failure of its own.
void with_strategy(const options::Training& training, const std::function<void(const TrainOptions&)>& work);

/// Call it before reporting a fault, which may be a wrong option that came before MPI was started.
void let_rank_zero_report_first();

}  // namespace burnish::cli
