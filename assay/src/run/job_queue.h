#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "run/plan.h"

namespace assay {

/// Hands jobs to workers as their prerequisites, locks, processors and device slots allow.
class JobQueue {
 public:
  struct Ticket {
    Job job;
    std::optional<size_t> gpu;
    std::optional<size_t> failed_fixture;  // the program that should have set it up
  };

  JobQueue(const Plan& plan, const RunOptions& options);

  /// Waits for a job that may start. Nothing when all are done or the run is interrupted.
  std::optional<Ticket> take();

  /// Frees what the job held. Its follow-ups go to the front.
  void finish(const Ticket& ticket, std::vector<Job> follow_ups, bool any_failed);

  /// Drops the waiting jobs, so that the other workers end when one cannot go on.
  void abandon();

 private:
  bool may_start(const Job& job) const;
  int processors_for(const Job& job) const;

  const Plan& plan_;
  const RunOptions& options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Job> waiting_;
  bool abandoned_ = false;
  int busy_processors_ = 0;
  std::vector<int> gpu_load_;
  std::set<std::string> held_locks_;
  std::vector<size_t> unfinished_jobs_;  // by program
  std::vector<bool> failed_;
};

}  // namespace assay
