#pragma once

#include "burnish/model.h"
#include "options/table.h"

namespace burnish::cli {

/// Does nothing without --init-from. Prints what was and was not loaded.
void warm_start(Model& model, const options::Training& training, const Strategy& strategy);

}  // namespace burnish::cli
