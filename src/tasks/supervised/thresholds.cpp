#include "tasks/supervised/thresholds.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "core/errors.h"
#include "data/text.h"
#include "tasks/supervised/supervised.h"

namespace burnish::tasks {
namespace {

constexpr int64_t kLevels = kHistogramBins / 2, kHalf = kLevels / 2;

float level_value(int64_t level) { return static_cast<float>(static_cast<double>(level) / kLevels); }

}  // namespace

std::vector<float> thresholds_from(const std::string& setting, int64_t classes, const std::string& place) {
  std::vector<float> thresholds(setting.empty() ? classes : 0, level_value(kHalf));
  for (const auto part : std::views::split(setting, ','))
    thresholds.push_back(static_cast<float>(data::parse_number({part.begin(), part.end()}).value_or(-1)));
  if (std::ssize(thresholds) != classes || !std::ranges::all_of(thresholds, is_share))
    reject("{}: its recipe must have a threshold from 0 to 1 for each of {} classes; train it again", place, classes);
  return thresholds;
}

// The level is that of the highest threshold which the probability is over, by the comparison that answers use.
int64_t histogram_bin(float probability, bool is_true) {
  int64_t level = probability > 0 ? std::min(static_cast<int64_t>(probability * kLevels) + 1, kLevels - 1) : 0;
  while (level > 0 && probability <= level_value(level)) --level;
  return 2 * level + (is_true ? 1 : 0);
}

// F1 on few samples is jagged, so each level is judged with its neighbours.
Threshold best_threshold(std::span<const double> histogram) {
  constexpr double kFewestSamples = 5, kWorthwhile = 0.005;
  constexpr int64_t kNeighbours = 3;
  std::array<Threshold, kLevels> levels;
  Threshold above;
  for (int64_t level = kLevels - 1; level >= 0; --level) {
    above = {level_value(level), above.predicted + histogram[2 * level] + histogram[2 * level + 1],
             above.both + histogram[2 * level + 1]};
    levels[level] = above;
  }
  const double truly = above.both;
  if (std::min(truly, above.predicted - truly) < kFewestSamples) return levels[kHalf];
  const auto f1 = [&](int64_t level) { return ClassCounts::f1(levels[level].both, truly, levels[level].predicted); };
  const auto merit = [&](int64_t level) {
    double sum = 0;
    for (int64_t near = level - kNeighbours; near <= level + kNeighbours; ++near)
      sum += f1(std::clamp<int64_t>(near, 1, kLevels - 1));
    return std::pair(f1(level) + sum / (2 * kNeighbours + 1), -std::abs(level - kHalf));
  };
  const int64_t best = std::ranges::max(std::views::iota(int64_t{1}, kLevels), {}, merit);
  return levels[f1(best) > f1(kHalf) + kWorthwhile ? best : kHalf];
}

}  // namespace burnish::tasks
