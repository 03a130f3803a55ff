#pragma once

#include "train/setup.h"

namespace burnish::train {

/// The options' budget, or the machine's, and what this run takes of it outside its steps.
MemoryBudget budget_for(const Setup& setup, const TrainOptions& options);

}  // namespace burnish::train
