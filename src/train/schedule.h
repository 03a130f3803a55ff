#pragma once

#include <cstdint>
#include <string_view>

namespace burnish::train {

/// The learning rate at each step: a linear rise to the peak, and then the named curve.
class Schedule {
 public:
  /// Rejects an unknown name.
  Schedule(std::string_view name, double peak, int64_t warmup, int64_t steps);

  /// Steps count from 1. The first after the warm-up has the peak, and zero would come one after the last.
  double rate(int64_t step) const;

 private:
  double (*curve_)(double progress);
  double peak_;
  int64_t warmup_, steps_;
};

}  // namespace burnish::train
