#include "tasks/detect/matching.h"

#include <cmath>

namespace burnish::tasks {

// Each row in turn is joined by the shortest path of reduced costs that ends in a free column.
std::vector<std::pair<int64_t, int64_t>> cheapest_pairs(int64_t rows, int64_t columns,
                                                        const std::function<double(int64_t, int64_t)>& cost) {
  constexpr int64_t kNone = -1;
  constexpr double kProhibitive = 1e9;
  std::vector<std::pair<int64_t, int64_t>> pairs;
  if (rows > columns) {
    for (const auto& [column, row] : cheapest_pairs(columns, rows, [&](int64_t a, int64_t b) { return cost(b, a); }))
      pairs.emplace_back(row, column);
    return pairs;
  }
  std::vector<double> costs(rows * columns), row_price(rows), column_price(columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const double value = cost(i / columns, i % columns);
    costs[i] = std::isfinite(value) ? value : kProhibitive;
  }
  std::vector<int64_t> row_of(columns, kNone);
  for (int64_t start = 0; start < rows; ++start) {
    std::vector<double> distance(columns, INFINITY);
    std::vector<int64_t> came_from(columns, kNone);
    std::vector<bool> is_reached(columns);
    int64_t last = kNone;
    double so_far = 0;
    for (int64_t row = start; row != kNone; row = row_of[last]) {
      int64_t nearest = kNone;
      for (int64_t column = 0; column < columns; ++column) {
        if (is_reached[column]) continue;
        const double through = so_far + costs[row * columns + column] - row_price[row] - column_price[column];
        if (through < distance[column]) {
          distance[column] = through;
          came_from[column] = last;
        }
        if (nearest == kNone || distance[column] < distance[nearest]) nearest = column;
      }
      last = nearest;
      is_reached[last] = true;
      so_far = distance[last];
    }
    row_price[start] += so_far;
    for (int64_t column = 0; column < columns; ++column) {
      if (!is_reached[column] || column == last) continue;
      row_price[row_of[column]] += so_far - distance[column];
      column_price[column] -= so_far - distance[column];
    }
    for (; last != kNone; last = came_from[last])
      row_of[last] = came_from[last] == kNone ? start : row_of[came_from[last]];
  }
  for (int64_t column = 0; column < columns; ++column) {
    if (row_of[column] != kNone) pairs.emplace_back(row_of[column], column);
  }
  return pairs;
}

}  // namespace burnish::tasks
