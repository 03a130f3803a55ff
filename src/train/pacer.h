#pragma once

#include <chrono>
#include <cmath>
#include <optional>

#include "burnish/training.h"
#include "distributed/group.h"

namespace burnish::train {

/// The wall-clock time that a run may still take.
class TimeBudget {
 public:
  /// From now on. Zero for no limit.
  explicit TimeBudget(double seconds = 0) : seconds_(seconds > 0 ? seconds : INFINITY) {}

  bool is_limited() const { return std::isfinite(seconds_); }
  double total() const { return seconds_; }
  double spent() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  double left() const { return seconds_ - spent(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double seconds_;
};

/// What a pacer has seen and decided. Checkpoints store it.
struct Pace {
  /// Both are zero until the end is settled.
  int64_t last_step = 0, cooldown = 0;
  bool ends_for_time = false;

  int64_t improved_epoch = 0;
  double first_loss = NAN, best_loss = NAN, best_metric = NAN;
};

/// Settles where a run ends while it goes on: once validation stops improving, or as time runs out. The learning rate
/// then falls to zero over about the last quarter, so no schedule has to be known in advance.
class Pacer {
 public:
  struct Plan {
    int64_t last_step = INT64_MAX;
    int64_t steps_per_epoch = INT64_MAX;

    /// The fewest epochs to wait for an improvement. Zero for a run that goes on regardless.
    int64_t patience = 0;

    /// The patience grows with the run, as gains come ever more slowly.
    bool grows_patient = true;

    TimeBudget time;
  };

  /// Every replica makes the same calls, and comes to the same end.
  Pacer(const Plan& plan, Pace& pace, int64_t steps_done, distributed::Group& replicas);

  int64_t last_step() const;

  /// What the cooldown leaves of a step's learning rate.
  double rate_share(int64_t step) const;

  void after_step(const StepReport& report);
  void after_validation(const ValidationReport& report, double seconds);

  /// True if the training loss was still falling at the planned end, and any validation score still rising.
  bool was_still_improving() const;

 private:
  bool improves(const Score& score);
  void end_after(int64_t step, int64_t more_steps);

  struct Mean {
    double sum = 0, count = 0;
    void add(double value) { sum += value, ++count; }
    double value() const { return count > 0 ? sum / count : 0; }
  };

  Plan plan_;
  Pace& pace_;
  distributed::Group& replicas_;
  Mean step_seconds_, third_quarter_, last_quarter_;
  double validation_seconds_ = 0;
  int64_t steps_taken_ = 0, affordable_steps_ = INT64_MAX, out_of_time_at_ = INT64_MAX;
  bool has_just_improved_ = true;
};

/// From 1 for all but the last `cooldown` steps, linearly down. Zero would come one step after the last.
double cooldown_share(int64_t step, int64_t last_step, int64_t cooldown);

}  // namespace burnish::train
