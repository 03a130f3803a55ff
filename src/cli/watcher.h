#pragma once

#include <optional>

#include "cli/progress.h"

namespace burnish::cli {

/// Shows a training run, and interrupts it on SIGINT, SIGTERM or SIGHUP.
class Watcher {
 public:
  /// Sets the options' callbacks.
  explicit Watcher(TrainOptions& options);

  /// Prints why the run ended and how good its weights are, where the lines so far do not say.
  void print_outcome(const TrainResult& result);

  /// As a shell gives it for the signal that interrupted the run, which may have gone to another rank.
  static int status_for(const TrainResult& result);

 private:
  void start(const TrainPlan& plan);
  void note(const std::string& text);
  void after_validation(const ValidationReport& report);
  void end_line();

  const TrainOptions& options_;
  std::optional<Progress> progress_;
  bool is_open_ended_ = false;
  std::chrono::steady_clock::time_point printed_;  // when a validation last was
  std::string last_score_;                         // of the last validation
};

}  // namespace burnish::cli
