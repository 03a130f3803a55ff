#include "run/job_queue.h"

#include <algorithm>

namespace assay {

JobQueue::JobQueue(const Plan& plan, const RunOptions& options)
    : plan_(plan),
      options_(options),
      waiting_(plan.jobs.begin(), plan.jobs.end()),
      gpu_load_(options.gpus.size()),
      unfinished_jobs_(plan.programs.size()),
      failed_(plan.programs.size()) {
  for (const Job& job : waiting_) ++unfinished_jobs_[job.program];
}

int JobQueue::processors_for(const Job& job) const {
  const Constraints& constraints = plan_.programs[job.program].constraints;
  return constraints.serial ? options_.jobs : std::min(constraints.processors, options_.jobs);
}

bool JobQueue::may_start(const Job& job) const {
  const auto is_unfinished = [&](size_t program) { return unfinished_jobs_[program] > 0; };
  const auto is_held = [&](const std::string& lock) { return held_locks_.contains(lock); };
  return busy_processors_ + processors_for(job) <= options_.jobs &&
         (!job.needs_gpu || std::ranges::min(gpu_load_) < options_.cases_per_gpu) &&
         std::ranges::none_of(plan_.prerequisites[job.program].after, is_unfinished) &&
         std::ranges::none_of(plan_.programs[job.program].constraints.locks, is_held);
}

std::optional<JobQueue::Ticket> JobQueue::take() {
  std::unique_lock lock(mutex_);
  auto next = waiting_.end();
  // An interrupt ends the running jobs, and each of those wakes the waiting workers.
  changed_.wait(lock, [&] {
    const bool stopping = abandoned_ || interrupt_signal() != 0;
    next = stopping ? waiting_.end() : std::ranges::find_if(waiting_, [&](const Job& job) { return may_start(job); });
    return stopping || next != waiting_.end() || busy_processors_ == 0;
  });
  if (next == waiting_.end()) return std::nullopt;
  Ticket ticket{.job = std::move(*next)};
  waiting_.erase(next);
  busy_processors_ += processors_for(ticket.job);
  for (const std::string& name : plan_.programs[ticket.job.program].constraints.locks) held_locks_.insert(name);
  if (ticket.job.needs_gpu) {
    ticket.gpu = std::ranges::min_element(gpu_load_) - gpu_load_.begin();
    ++gpu_load_[*ticket.gpu];
  }
  for (const size_t setter : plan_.prerequisites[ticket.job.program].must_pass) {
    if (failed_[setter]) ticket.failed_fixture = setter;
  }
  return ticket;
}

void JobQueue::finish(const Ticket& ticket, std::vector<Job> follow_ups, bool any_failed) {
  const std::scoped_lock lock(mutex_);
  const size_t program = ticket.job.program;
  busy_processors_ -= processors_for(ticket.job);
  for (const std::string& name : plan_.programs[program].constraints.locks) held_locks_.erase(name);
  if (ticket.gpu) --gpu_load_[*ticket.gpu];
  if (any_failed) failed_[program] = true;
  unfinished_jobs_[program] += follow_ups.size();
  --unfinished_jobs_[program];
  waiting_.insert(waiting_.begin(), std::move_iterator(follow_ups.begin()), std::move_iterator(follow_ups.end()));
  changed_.notify_all();
}

void JobQueue::abandon() {
  const std::scoped_lock lock(mutex_);
  abandoned_ = true;
  changed_.notify_all();
}

}  // namespace assay
