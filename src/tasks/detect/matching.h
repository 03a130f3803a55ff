#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace burnish::tasks {

/// The Hungarian method: as many pairs of a row and a column as there can be, each in one at most, for the least cost.
std::vector<std::pair<int64_t, int64_t>> cheapest_pairs(int64_t rows, int64_t columns,
                                                        const std::function<double(int64_t, int64_t)>& cost);

}  // namespace burnish::tasks
