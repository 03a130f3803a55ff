#pragma once

#include "burnish/benchmark.h"

namespace burnish::cli {

struct Spread {
  double least, median, most;
};

/// There must be at least one.
Spread spread_of(std::vector<double> values);

/// One entry for each kernel and implementation, the slowest first.
std::vector<KernelTime> merged_over_nodes(const std::vector<KernelTime>& kernels);

}  // namespace burnish::cli
