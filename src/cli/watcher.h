#pragma once

#include <optional>

#include "cli/progress.h"
#include "cli/step_log.h"

namespace burnish::cli {

/// Shows a training run and logs it, and stops it on SIGINT or SIGTERM.
class Watcher {
 public:
  /// Sets the options' callbacks. `log_path` may be empty.
  Watcher(TrainOptions& options, std::string log_path);

  /// Moves off the progress bar.
  void end_line();

  /// Prints why the run ended and how good its weights are, where the lines so far do not say.
  void print_outcome(const TrainResult& result) const;

  /// True unless it ran to its end or Ctrl-C stopped it. The signal may have gone to another rank.
  static bool was_terminated(const TrainResult& result);

 private:
  void start(const TrainPlan& plan);
  void note(const std::string& text);
  bool after_step(const StepReport& report);
  void after_validation(const ValidationReport& report);

  const TrainOptions& options_;
  std::string log_path_;
  std::optional<StepLog> log_;
  std::optional<Progress> progress_;
  double last_loss_ = 0;  // of the last validation
};

}  // namespace burnish::cli
