#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// The probability over which a class is predicted, where a sample may have several. It is a whole number of hundredths.
namespace burnish::tasks {

constexpr const char* kThresholdsSetting = "thresholds";

/// From that setting. If it is empty, each is one half. `place` is for messages.
std::vector<float> thresholds_from(const std::string& setting, int64_t classes, const std::string& place);

/// One class's histogram counts samples by their probability, and by whether they truly have the class.
constexpr int64_t kHistogramBins = 200;
int64_t histogram_bin(float probability, bool is_true);

struct Threshold {
  float value = 0.5F;

  /// How many samples are over it, and how many of those truly have the class.
  double predicted = 0, both = 0;
};

/// The one that gives the best F1. It stays at one half unless the samples are enough to speak against that.
Threshold best_threshold(std::span<const double> histogram);

}  // namespace burnish::tasks
