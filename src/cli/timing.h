#pragma once

#include "burnish/benchmark.h"

namespace burnish::cli {

struct Spread {
  double least, median, most;
};

/// There must be at least one.
Spread spread_of(std::vector<double> values);

}  // namespace burnish::cli
