#pragma once

#include <chrono>

#include "burnish/training.h"

namespace burnish::cli {

/// Shows a run's progress on standard error: a bar on a terminal, and otherwise a plain line now and then.
class Progress {
 public:
  explicit Progress(const TrainPlan& plan);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { end_line(); }

  void advance(const StepReport& report);

  /// Moves off the bar, so that something else can be printed.
  void end_line();

 private:
  using Clock = std::chrono::steady_clock;

  void show(const StepReport& report);

  int64_t steps_, epochs_, steps_per_epoch_;
  bool is_terminal_;
  bool line_is_open_ = false;
  Clock::time_point last_shown_ = Clock::now();

  struct Totals {
    double loss = 0, seconds = 0;
    int64_t steps = 0, samples = 0;
  };
  Totals recent_;  // since progress was last shown
};

}  // namespace burnish::cli
