#include "run/runner.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "ctest/artifacts.h"
#include "run/case_record.h"
#include "run/investigation.h"
#include "run/job_queue.h"
#include "run/reproduction.h"
#include "run/workers.h"
#include "support/error.h"
#include "support/paths.h"

namespace assay {
namespace {

using Lease = JobQueue::Lease;
constexpr size_t max_failures_to_bisect = 64;  // in one job: each holds a list of all the cases before it

/// A compiler names a source file from the folder that it ran in: the test's own, or one that holds the program.
void settle_location(Diagnosis& diagnosis, const Test& test, const Command& command) {
  std::string& location = diagnosis.location;
  if (location.empty()) location = test.location;
  if (location.empty() || command.arguments.empty()) return;
  const std::string file = location.substr(0, location.rfind(':'));
  std::vector folders{absolute_path(command.directory), absolute_path("..", command.arguments.front())};
  while (folders.back() != "/") folders.push_back(absolute_path("..", folders.back()));
  for (const std::string& folder : folders) {
    if (!file_exists(absolute_path(file, folder))) continue;
    location = absolute_path(location, folder);
    return;
  }
}

class Runner {
 public:
  Runner(Plan plan, const RunOptions& options, const CaseListener& listener)
      : plan_(std::move(plan)), options_(options), listener_(listener), queue_(plan_, options), investigator_(options) {
    for (const Program& program : plan_.programs) records_.emplace_back(program.tests.size());
  }

  Report run();

 private:
  void work(int worker);
  void decline_job(const Lease& lease);
  void run_job(const Lease& lease, int worker, const ScratchFolder& scratch);
  std::string device_of(const Lease& lease) const;
  Request request_for(const Lease& lease, const ScratchFolder& scratch) const;
  void load_generated_resources(const Program& program, Case& attempt);
  void explain(const Lease& lease, Request request, const Verdict& verdict);
  void conclude(size_t program, size_t test);
  void end_frameworks();
  Case final_case(size_t program, size_t test);
  Report collect();

  Plan plan_;
  const RunOptions& options_;
  const CaseListener& listener_;
  JobQueue queue_;
  Investigator investigator_;
  std::vector<std::vector<CaseRecord>> records_;
  std::mutex listener_mutex_;
  bool stopped_at_failure_ = false;
  std::string worker_error_;
};

Report Runner::run() {
  for (const Program& program : plan_.programs) {
    if (program.unlisted) listener_(program.target, *program.unlisted);
  }
  run_workers(static_cast<int>(std::min<size_t>(options_.jobs, plan_.case_count())), [&](int worker) { work(worker); });
  end_frameworks();
  return collect();
}

void Runner::work(int worker) {
  try {
    const ScratchFolder scratch;
    while (const auto lease = queue_.take()) lease->not_run ? decline_job(*lease) : run_job(*lease, worker, scratch);
  } catch (const std::exception& error) {
    // The verdicts so far are still reported, and the cases that are left fail.
    const std::scoped_lock lock(listener_mutex_);
    worker_error_ = error.what();
    queue_.stop();
  }
}

void Runner::decline_job(const Lease& lease) {
  const Job& job = lease.job;
  for (const size_t test : job.tests) {
    records_[job.program][test].add_attempt(case_not_run(lease.not_run->first, lease.not_run->second), options_);
    conclude(job.program, test);
  }
  // As in CTest, a disabled set-up does not hold back its fixture.
  queue_.finish(lease, {}, !plan_.programs[job.program].tests[job.tests.front()].disabled);
}

std::string Runner::device_of(const Lease& lease) const {
  // An empty list hides every CUDA device, but HIP takes it for no list at all.
  return options_.gpus.empty() ? "" : lease.gpu ? options_.gpus[*lease.gpu] : "-1";
}

Request Runner::request_for(const Lease& lease, const ScratchFolder& scratch) const {
  const Program& program = plan_.programs[lease.job.program];
  const Constraints& constraints = program.constraints;
  Request request{.command = program.command, .scratch = &scratch};
  request.command.cpus = lease.cpus;
  if (lease.resources) announce_allocation(*lease.resources, request.command);
  if (!options_.gpus.empty()) show_only_device(request.command, device_of(lease));
  for (const size_t test : lease.job.tests) request.tests.push_back(&program.tests[test]);
  request.watch = {.timeout = constraints.timeout.value_or(options_.timeout.value_or(default_timeout_seconds)),
                   .timeout_signal = constraints.timeout_signal,
                   .grace_seconds = constraints.grace_seconds};
  // It may start a server for the tests that follow.
  if (!constraints.sets_up.empty() || plan_.prerequisites[lease.job.program].has_dependents) {
    request.watch.orphans = Watch::Orphans::Keep;
  }
  return request;
}

void Runner::run_job(const Lease& lease, int worker, const ScratchFolder& scratch) {
  const Job& job = lease.job;
  const Program& program = plan_.programs[job.program];
  const Request request = request_for(lease, scratch);
  Job next_round{.program = job.program, .needs_gpu = job.needs_gpu};
  std::vector<Verdict> failures;  // they are looked into when the process has nothing left to report
  const Regrouping regrouped = program.framework->run(request, [&](Verdict verdict) {
    const size_t test = job.tests[verdict.place];
    CaseRecord& record = records_[job.program][test];
    if (interrupt_signal() != 0 && record.latest() != nullptr) return;  // what it did before stands
    verdict.result.worker = worker;
    load_generated_resources(program, verdict.result);
    attach_artifacts(program.artifacts, verdict.result);
    if (record.add_attempt(std::move(verdict.result), options_)) {
      next_round.tests.push_back(test);
      return;
    }
    conclude(job.program, test);
    if (failures.size() >= max_failures_to_bisect) verdict.predecessors = std::vector<const Test*>();
    if (is_failure(record.latest()->status)) failures.push_back(std::move(verdict));
  });
  for (const Verdict& failure : failures) explain(lease, request, failure);

  std::vector<Job> follow_ups;
  for (const std::vector<size_t>& group : regrouped) {
    follow_ups.push_back({.program = job.program, .needs_gpu = job.needs_gpu});
    for (const size_t place : group) follow_ups.back().tests.push_back(job.tests[place]);
  }
  if (!next_round.tests.empty()) follow_ups.push_back(std::move(next_round));
  queue_.finish(lease, std::move(follow_ups), !failures.empty());
}

void Runner::load_generated_resources(const Program& program, Case& attempt) {
  if (program.constraints.generated_resource_file.empty() || !is_pass(attempt.status)) return;
  try {
    queue_.set_resources(ResourcePool(program.constraints.generated_resource_file));
  } catch (const InputError& error) {
    attempt.status = Status::Failed;
    attempt.edit_diagnosis().message = error.what();
  }
}

void Runner::explain(const Lease& lease, Request request, const Verdict& verdict) {
  const Program& program = plan_.programs[lease.job.program];
  Case& failure = *records_[lease.job.program][lease.job.tests[verdict.place]].latest();
  request.tests = {request.tests[verdict.place]};
  const auto shown_by = investigator_.investigate(failure, *program.framework, request, verdict.predecessors);
  failure.edit_diagnosis().reproduce = reproduction_command(program, shown_by, device_of(lease));
  settle_location(failure.edit_diagnosis(), *request.tests.front(), program.command);
}

void Runner::conclude(size_t program, size_t test) {
  Case& result = *records_[program][test].latest();
  result.name = plan_.programs[program].tests[test].name;
  const std::scoped_lock lock(listener_mutex_);
  listener_(plan_.programs[program].target, result);
  if (options_.stop_on_failure && is_failure(result.status)) {
    stopped_at_failure_ = true;
    queue_.stop();
  }
}

void Runner::end_frameworks() {
  std::set<Framework*> frameworks;
  std::map<const Test*, CaseRecord*> record_of;
  for (size_t p = 0; p < plan_.programs.size(); ++p) {
    const Program& program = plan_.programs[p];
    if (program.framework) frameworks.insert(program.framework.get());
    for (size_t t = 0; t < program.tests.size(); ++t) record_of[&program.tests[t]] = &records_[p][t];
  }
  for (Framework* framework : frameworks) {
    for (auto& [test, failure] : framework->end()) record_of.at(test)->add_late_failure(std::move(failure));
  }
}

Case Runner::final_case(size_t program, size_t test) {
  if (records_[program][test].latest() != nullptr) return records_[program][test].take_result();
  if (plan_.programs[program].tests[test].disabled) return case_not_run(Status::Suppressed, "disabled");
  if (interrupt_signal() != 0) return case_not_run(Status::Suppressed, "the run was interrupted");
  if (stopped_at_failure_) return case_not_run(Status::Suppressed, "the run stopped at its first failure");
  return case_not_run(Status::Failed, "assay could not run it" + (worker_error_.empty() ? "" : ": " + worker_error_));
}

Report Runner::collect() {
  std::vector<Target> targets;
  for (size_t p = 0; p < plan_.programs.size(); ++p) {
    Program& program = plan_.programs[p];
    Target& target = targets.emplace_back(program.target);
    if (program.unlisted) target.cases.push_back(std::move(*program.unlisted));
    for (size_t t = 0; t < program.tests.size(); ++t) {
      Case& test = target.cases.emplace_back(final_case(p, t));
      test.name = program.tests[t].name;
      test.parameters = program.tests[t].parameters;
    }
    if (options_.shard.is_stated) {
      for (Case& test : target.cases) test.shard = options_.shard.number;
    }
  }
  Report report{merge_targets(std::move(targets)), interrupt_signal() != 0};
  for (Target& target : report.targets) target.infer_times();
  return report;
}

}  // namespace

Report run_plan(Plan plan, const RunOptions& options, const CaseListener& listener) {
  return Runner(std::move(plan), options, listener).run();
}

}  // namespace assay
