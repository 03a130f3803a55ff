#pragma once

#include "burnish/training.h"
#include "data/table.h"
#include "model/network.h"

namespace burnish::tasks {

/// Makes a model take synthetic inputs as they are, whatever its recipe says. With the options of a run, it also adds a
/// target that suits their loss, and names both in them.
void fit_to_synthetic_data(model::Network& network, data::Table& table, TrainOptions* training);

}  // namespace burnish::tasks
