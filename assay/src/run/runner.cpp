#include "run/runner.h"

#include <algorithm>
#include <mutex>

#include "run/investigation.h"
#include "run/job_queue.h"
#include "run/verdicts.h"
#include "run/workers.h"

namespace assay {
namespace {

/// A case over its retries and repeats. Only the worker that holds the case's job touches it.
struct Record {
  std::optional<Case> latest;
  std::vector<Attempt> earlier;
  int retries_used = 0;
  int rounds_done = 0;
  bool has_failed = false;
};

Case unstarted(std::string reason) {
  Case test;
  test.status = Status::Suppressed;
  test.edit_diagnosis().message = std::move(reason);
  return test;
}

class Runner {
 public:
  Runner(Plan plan, const RunOptions& options, const CaseListener& listener)
      : plan_(std::move(plan)), options_(options), listener_(listener), queue_(plan_, options) {
    for (const Program& program : plan_.programs) records_.emplace_back(program.tests.size());
  }

  Report run();

 private:
  void work(int worker);
  void run_job(const JobQueue::Ticket& ticket, int worker, const ScratchFolder& scratch);
  Command command_on_device(const JobQueue::Ticket& ticket) const;
  bool needs_another_attempt(Record& record, Case attempt) const;
  void conclude(size_t program, size_t test);
  Report collect();

  Plan plan_;
  const RunOptions& options_;
  const CaseListener& listener_;
  JobQueue queue_;
  Investigator investigator_;
  std::vector<std::vector<Record>> records_;
  std::mutex listener_mutex_;
};

Report Runner::run() {
  for (size_t p = 0; p < plan_.programs.size(); ++p) {
    const Program& program = plan_.programs[p];
    if (program.listing_failure) listener_(program.target, *program.listing_failure);
    for (size_t t = 0; t < program.tests.size(); ++t) {
      if (!program.tests[t].disabled) continue;
      records_[p][t].latest = unstarted("disabled");
      conclude(p, t);
    }
  }
  run_workers(static_cast<int>(std::min<size_t>(options_.jobs, plan_.case_count())), [&](int worker) { work(worker); });
  return collect();
}

void Runner::work(int worker) {
  try {
    const ScratchFolder scratch;
    while (const auto ticket = queue_.take()) {
      if (!ticket->failed_fixture) {
        run_job(*ticket, worker, scratch);
        continue;
      }
      for (const size_t test : ticket->job.tests) {
        const std::string& setter = plan_.programs[*ticket->failed_fixture].names.front();
        records_[ticket->job.program][test].latest = unstarted("its fixture was not set up by " + setter);
        conclude(ticket->job.program, test);
      }
      queue_.finish(*ticket, {}, true);
    }
  } catch (...) {
    queue_.abandon();
    throw;
  }
}

Command Runner::command_on_device(const JobQueue::Ticket& ticket) const {
  Command command = plan_.programs[ticket.job.program].command;
  if (options_.gpus.empty()) return command;
  // An empty list hides every CUDA device, but HIP takes it for no list at all.
  const std::string device = ticket.gpu ? options_.gpus[*ticket.gpu] : "-1";
  command.environment["CUDA_VISIBLE_DEVICES"] = command.environment["HIP_VISIBLE_DEVICES"] = device;
  return command;
}

void Runner::run_job(const JobQueue::Ticket& ticket, int worker, const ScratchFolder& scratch) {
  const Job& job = ticket.job;
  const Program& program = plan_.programs[job.program];
  const Command command = command_on_device(ticket);
  std::vector<const Test*> tests;
  tests.reserve(job.tests.size());
  for (const size_t test : job.tests) tests.push_back(&program.tests[test]);

  const std::unique_ptr<Observer> observer = program.framework->observe(command, tests, scratch);
  Watch watch{.timeout = program.constraints.timeout.value_or(options_.timeout),
              .on_line = [&](std::string_view line) { return observer->read_line(line); }};
  if (tests.size() > 1) watch.progress = [&] { return observer->cases_begun(); };
  if (!program.constraints.sets_up.empty()) watch.leftovers = Watch::Leftovers::Keep;  // it may start a server
  const Exit exit = run_process(observer->command(), watch);
  Verdicts verdicts = judge(tests.size(), observer->finish(exit), exit);

  std::vector<Job> follow_ups;
  for (const std::vector<size_t>& group : verdicts.run_again) {
    follow_ups.push_back({.program = job.program, .needs_gpu = job.needs_gpu});
    for (const size_t place : group) follow_ups.back().tests.push_back(job.tests[place]);
  }
  Job next_round{.program = job.program, .needs_gpu = job.needs_gpu};
  bool any_failed = false;
  for (auto& [place, attempt] : verdicts.settled) {
    const size_t test = job.tests[place];
    Record& record = records_[job.program][test];
    if (exit.kind == Exit::Kind::Interrupted && record.latest) continue;  // what it did before stands
    attempt.worker = worker;
    if (needs_another_attempt(record, std::move(attempt))) {
      next_round.tests.push_back(test);
      continue;
    }
    if (Case& result = *record.latest; is_failure(result.status)) {
      any_failed = true;
      const Command alone = program.framework->command_for(command, *tests[place]);
      result.edit_diagnosis().reproduce = alone.to_string();
      if (!options_.no_trace && Investigator::is_worth_it(result))
        investigator_.investigate(result, alone, watch.timeout);
    }
    conclude(job.program, test);
  }
  if (!next_round.tests.empty()) follow_ups.push_back(std::move(next_round));
  queue_.finish(ticket, std::move(follow_ups), any_failed);
}

bool Runner::needs_another_attempt(Record& record, Case attempt) const {
  if (record.latest) record.earlier.push_back(record.latest->as_attempt());
  if (record.has_failed && is_skip(attempt.status)) {
    attempt.status = Status::Failed;
    attempt.edit_diagnosis().message = "failed, and then skipped its retry";
  }
  const bool failed = is_failure(attempt.status);
  record.has_failed |= failed;
  const bool again = failed ? record.retries_used++ < options_.retries
                            : is_pass(attempt.status) && ++record.rounds_done < options_.repeat;
  record.latest = std::move(attempt);
  return again;
}

void Runner::conclude(size_t program, size_t test) {
  Case& result = *records_[program][test].latest;
  result.name = plan_.programs[program].tests[test].name;
  const std::scoped_lock lock(listener_mutex_);
  listener_(plan_.programs[program].target, result);
}

/// The case with all of its attempts.
Case final_case(Record& record) {
  if (!record.latest) return unstarted("the run was interrupted");
  Case result = std::move(*record.latest);
  if (!record.earlier.empty()) {
    if (result.attempts.empty()) result.attempts.push_back(result.as_attempt());
    result.attempts.insert(result.attempts.begin(), record.earlier.begin(), record.earlier.end());
  }
  if (record.has_failed && is_pass(result.status)) result.status = Status::Flaky;
  return result;
}

Report Runner::collect() {
  Report report;
  for (size_t p = 0; p < plan_.programs.size(); ++p) {
    Program& program = plan_.programs[p];
    Target target{.name = program.target};
    if (program.listing_failure) target.cases.push_back(std::move(*program.listing_failure));
    for (size_t t = 0; t < program.tests.size(); ++t) {
      Case& test = target.cases.emplace_back(final_case(records_[p][t]));
      test.name = program.tests[t].name;
      test.parameters = program.tests[t].parameters;
    }
    if (options_.shard.is_stated) {
      for (Case& test : target.cases) test.shard = options_.shard.number;
    }
    report.merge(std::move(target));
  }
  for (Target& target : report.targets) target.infer_times();
  return report;
}

}  // namespace

Report run_plan(Plan plan, const RunOptions& options, const CaseListener& listener) {
  return Runner(std::move(plan), options, listener).run();
}

}  // namespace assay
