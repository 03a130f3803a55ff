#pragma once

#include <algorithm>

#include "burnish/benchmark.h"

namespace burnish::cli {

struct Spread {
  double least, median, most;
};

/// There must be at least one.
Spread spread_of(std::vector<double> values);

/// One entry for each kernel and implementation, the slowest first.
inline std::vector<KernelTime> merged_over_nodes(const std::vector<KernelTime>& kernels) {
  std::vector<KernelTime> merged;
  for (const KernelTime& kernel : kernels) {
    auto same = std::ranges::find_if(merged, [&](const KernelTime& other) {
      return other.kernel == kernel.kernel && other.implementation == kernel.implementation;
    });
    if (same == merged.end()) same = merged.insert(same, {kernel.kernel, kernel.implementation});
    same->calls += kernel.calls;
    same->seconds += kernel.seconds;
  }
  std::ranges::stable_sort(merged, std::greater(), &KernelTime::seconds);
  return merged;
}

}  // namespace burnish::cli
