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

/// Hands jobs to workers as their prerequisites, locks, processors, resources and device slots allow.
class JobQueue {
 public:
  /// A job, and what it holds until it finishes.
  struct Lease {
    Job job;
    std::optional<size_t> gpu;
    std::optional<ResourceGroups> resources;
    std::vector<int> cpus;
    std::optional<std::pair<Status, std::string>> not_run;  // the verdict of a job that must not start, and why
  };

  JobQueue(const Plan& plan, const RunOptions& options);

  /// Waits for a job that may start. Nothing when all are done, or the run is stopped or interrupted.
  std::optional<Lease> take();

  /// Frees what the job held. Its follow-ups go to the front.
  void finish(const Lease& lease, std::vector<Job> follow_ups, bool any_failed);

  /// For a resource spec file that a test has generated.
  void set_resources(ResourcePool resources);

  /// Drops the waiting jobs, so that the workers end.
  void stop();

 private:
  std::optional<std::pair<Status, std::string>> reason_not_to_run(const Job& job) const;
  bool may_start(const Job& job) const;
  int processors_for(const Job& job) const;
  size_t cpus_for(const Job& job) const;
  void acquire(Lease& lease);

  const Plan& plan_;
  const RunOptions& options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Job> waiting_;
  bool stopped_ = false;
  int running_ = 0;
  int busy_processors_ = 0;
  std::vector<int> gpu_load_;
  std::optional<ResourcePool> resources_;
  std::vector<int> free_cpus_ = allowed_cpus();
  size_t cpu_count_ = free_cpus_.size();
  std::set<std::string> held_locks_;
  std::vector<size_t> unfinished_jobs_;  // by program
  std::vector<bool> failed_;
};

}  // namespace assay
