#include "cli/timing.h"

#include <algorithm>

namespace burnish::cli {

Spread spread_of(std::vector<double> values) {
  std::ranges::sort(values);
  return {values.front(), (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2, values.back()};
}

std::vector<KernelTime> merged_over_nodes(const std::vector<KernelTime>& kernels) {
  std::vector<KernelTime> merged;
  for (const KernelTime& kernel : kernels) {
    auto same = std::ranges::find_if(merged, [&](const KernelTime& other) {
      return other.kernel == kernel.kernel && other.implementation == kernel.implementation;
    });
    if (same == merged.end()) same = merged.insert(same, {kernel.kernel, kernel.implementation});
    same->calls += kernel.calls;
    same->seconds += kernel.seconds;
  }
  std::ranges::sort(merged, std::greater(), &KernelTime::seconds);
  return merged;
}

}  // namespace burnish::cli
