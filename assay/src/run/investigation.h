#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "process/command.h"
#include "results/results.h"

namespace assay {

/// Runs a case again to learn which kernel it died in. Several threads may use one investigator.
class Investigator {
 public:
  /// A crash, a hang or a launch error.
  static bool is_worth_it(const Case& failure);

  /// Adds the traced attempt, the kernel and a backtrace. The status stays, whatever the traced run does.
  void investigate(Case& failure, const Command& command, double timeout);

 private:
  bool may_use_debugger();
  std::string backtrace_of_crash(const Command& command, double timeout) const;
  std::string backtrace_of_process(int pid) const;

  std::optional<std::string> gdb_ = find_on_path("gdb");
  std::atomic<int> backtraces_{0};
};

}  // namespace assay
