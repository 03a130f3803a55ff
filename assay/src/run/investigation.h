#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "frameworks/framework.h"
#include "run/options.h"

namespace assay {

/// Runs a failed case again, to learn which kernel it died in and which earlier case made it fail. The status stays,
/// whatever those runs do. Several threads may use one investigator.
class Investigator {
 public:
  explicit Investigator(const RunOptions& options) : options_(options) {}

  /// `request` holds the case alone, and `predecessors` ran before it in its process. Returns the cases that show the
  /// failure, with the failed one last.
  std::vector<const Test*> investigate(Case& failure, Framework& framework, const Request& request,
                                       const std::vector<const Test*>& predecessors);

 private:
  bool trace(Case& failure, const Command& command, double timeout);
  bool may_bisect(const Case& failure);
  bool may_use_debugger();
  std::string backtrace_of_crash(const Command& command, double timeout) const;
  std::string backtrace_of_process(int pid) const;

  const RunOptions& options_;
  std::optional<std::string> gdb_ = find_on_path("gdb");
  std::atomic<int> backtraces_{0};
  std::mutex mutex_;
  int searches_ = 0;
  std::map<std::string, int> searches_by_cause_;
};

}  // namespace assay
