#pragma once

#include "burnish/quantize.h"
#include "data/table.h"
#include "model/network.h"

namespace burnish::run {

/// What `burnish quantize` does, for every front end. `data` may be null.
QuantizeResult quantize(model::Network& network, const data::Table* data, const QuantizeOptions& options);

}  // namespace burnish::run
