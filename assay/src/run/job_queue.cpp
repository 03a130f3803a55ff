#include "run/job_queue.h"

#include <algorithm>

namespace assay {

JobQueue::JobQueue(const Plan& plan, const RunOptions& options)
    : plan_(plan),
      options_(options),
      waiting_(plan.jobs.begin(), plan.jobs.end()),
      gpu_load_(options.gpus.size()),
      resources_(plan.resources),
      unfinished_jobs_(plan.programs.size()),
      failed_(plan.programs.size()) {
  for (const Job& job : waiting_) ++unfinished_jobs_[job.program];
}

int JobQueue::processors_for(const Job& job) const {
  const Constraints& constraints = plan_.programs[job.program].constraints;
  return constraints.serial ? options_.jobs : std::min(constraints.processors, options_.jobs);
}

size_t JobQueue::cpus_for(const Job& job) const {
  const Constraints& constraints = plan_.programs[job.program].constraints;
  return constraints.affinity ? std::min<size_t>(std::min(constraints.processors, options_.jobs), cpu_count_) : 0;
}

std::optional<std::pair<Status, std::string>> JobQueue::reason_not_to_run(const Job& job) const {
  const Program& program = plan_.programs[job.program];
  if (program.tests[job.tests.front()].disabled) return {{Status::Suppressed, "disabled"}};
  for (const size_t set_up : plan_.prerequisites[job.program].must_pass) {
    if (failed_[set_up])
      return {{Status::Suppressed, "its fixture was not set up by " + plan_.programs[set_up].names[0]}};
  }
  const std::string shortage = resources_ ? resources_->shortage(program.constraints.resource_groups) : "";
  if (!shortage.empty()) return {{Status::Failed, shortage}};
  return std::nullopt;
}

bool JobQueue::may_start(const Job& job) const {
  const auto is_unfinished = [&](size_t program) { return unfinished_jobs_[program] > 0; };
  if (std::ranges::any_of(plan_.prerequisites[job.program].after, is_unfinished)) return false;
  if (reason_not_to_run(job)) return true;
  const Constraints& constraints = plan_.programs[job.program].constraints;
  const auto is_held = [&](const std::string& lock) { return held_locks_.contains(lock); };
  return busy_processors_ + processors_for(job) <= options_.jobs && cpus_for(job) <= free_cpus_.size() &&
         (!job.needs_gpu || std::ranges::min(gpu_load_) < options_.cases_per_gpu) &&
         std::ranges::none_of(constraints.locks, is_held) &&
         (!resources_ || resources_->find_allocation(constraints.resource_groups));
}

void JobQueue::acquire(Lease& lease) {
  const Constraints& constraints = plan_.programs[lease.job.program].constraints;
  busy_processors_ += processors_for(lease.job);
  held_locks_.insert(constraints.locks.begin(), constraints.locks.end());
  for (size_t i = 0; i < cpus_for(lease.job); ++i) {
    lease.cpus.push_back(free_cpus_.back());
    free_cpus_.pop_back();
  }
  if (resources_) {
    lease.resources = resources_->find_allocation(constraints.resource_groups);
    resources_->take(*lease.resources);
  }
  if (lease.job.needs_gpu) {
    lease.gpu = std::ranges::min_element(gpu_load_) - gpu_load_.begin();
    ++gpu_load_[*lease.gpu];
  }
}

std::optional<JobQueue::Lease> JobQueue::take() {
  std::unique_lock lock(mutex_);
  auto next = waiting_.end();
  // An interrupt ends the running jobs, and each of those wakes the waiting workers.
  changed_.wait(lock, [&] {
    const bool stopping = stopped_ || interrupt_signal() != 0;
    next = stopping ? waiting_.end() : std::ranges::find_if(waiting_, [&](const Job& job) { return may_start(job); });
    return stopping || next != waiting_.end() || running_ == 0;
  });
  if (next == waiting_.end()) return std::nullopt;
  Lease lease{.job = std::move(*next)};
  waiting_.erase(next);
  ++running_;
  lease.not_run = reason_not_to_run(lease.job);
  if (!lease.not_run) acquire(lease);
  return lease;
}

void JobQueue::finish(const Lease& lease, std::vector<Job> follow_ups, bool any_failed) {
  const std::scoped_lock lock(mutex_);
  const size_t program = lease.job.program;
  if (!lease.not_run) {
    busy_processors_ -= processors_for(lease.job);
    for (const std::string& name : plan_.programs[program].constraints.locks) held_locks_.erase(name);
    free_cpus_.insert(free_cpus_.end(), lease.cpus.begin(), lease.cpus.end());
    if (lease.resources) resources_->release(*lease.resources);
    if (lease.gpu) --gpu_load_[*lease.gpu];
  }
  --running_;
  if (any_failed) failed_[program] = true;
  unfinished_jobs_[program] += follow_ups.size();
  --unfinished_jobs_[program];
  waiting_.insert(waiting_.begin(), std::move_iterator(follow_ups.begin()), std::move_iterator(follow_ups.end()));
  changed_.notify_all();
}

void JobQueue::set_resources(ResourcePool resources) {
  const std::scoped_lock lock(mutex_);
  if (!resources_) resources_ = std::move(resources);  // a repeated test generates it again
}

void JobQueue::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

}  // namespace assay
