#pragma once

#include "options/table.h"

namespace burnish::cli {

/// Calls `work` with the strategy. In an MPI job only rank 0 prints, and another reports only a failure of its own.
void with_strategy(const options::Training& training, const std::function<void(const Strategy&)>& work);

}  // namespace burnish::cli
