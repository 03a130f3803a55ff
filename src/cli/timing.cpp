#include "cli/timing.h"

#include <algorithm>

namespace burnish::cli {

Spread spread_of(std::vector<double> values) {
  std::ranges::sort(values);
  return {values.front(), (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2, values.back()};
}

}  // namespace burnish::cli
