#include "train/schedule.h"

#include <cmath>
#include <numbers>

#include "core/errors.h"

namespace burnish::train {

Schedule::Schedule(std::string_view name, double peak, int64_t warmup, int64_t steps)
    : peak_(peak), warmup_(warmup), steps_(steps) {
  if (name == "constant") {
    curve_ = [](double) { return 1.0; };
  } else if (name == "linear") {
    curve_ = [](double progress) { return 1 - progress; };
  } else if (name == "cosine") {
    curve_ = [](double progress) { return (1 + std::cos(std::numbers::pi * progress)) / 2; };
  } else {
    reject("there is no schedule named '{}'; choose constant, linear or cosine", name);
  }
}

double Schedule::rate(int64_t step) const {
  if (step <= warmup_) return peak_ * static_cast<double>(step) / static_cast<double>(warmup_);
  return peak_ * curve_(static_cast<double>(step - 1 - warmup_) / static_cast<double>(steps_ - warmup_));
}

}  // namespace burnish::train
