#include "frameworks/native.h"

#include <algorithm>

namespace assay {
namespace {

using Kind = Exit::Kind;

/// What one process settled. Cases are given by their place among those that it was asked to run.
struct Verdicts {
  std::vector<std::pair<size_t, Case>> settled;
  Regrouping run_again;
};

bool went_wrong(const CaseRun& run) { return !run.verdict || is_failure(*run.verdict); }

bool ended_well(const Observation& seen, const Exit& exit) {
  return seen.problem.empty() && exit.kind == Kind::Exited && (exit.code == 0 || seen.exit_code_is_explained);
}

/// The status, and whatever the output will not say about it. `run` is null if the case never showed.
std::pair<Status, std::string> decide(const CaseRun* run, const Observation& seen, const Exit& exit) {
  if (exit.kind == Kind::Interrupted) return {Status::Skipped, "the run was interrupted"};
  if (exit.kind == Kind::TimedOut) return {Status::TimedOut, exit.describe()};
  if (exit.kind == Kind::Signalled) return {Status::Crashed, exit.describe()};
  if (run != nullptr && !run->verdict) {
    return {exit.code == 0 ? Status::Failed : Status::Crashed, exit.describe() + " before the case finished"};
  }
  if (run != nullptr && is_failure(*run->verdict)) return {Status::Failed, ""};
  if (!seen.problem.empty()) return {Status::Failed, seen.problem};
  if (exit.kind == Kind::NotStarted) return {Status::Failed, exit.describe()};
  if (!ended_well(seen, exit)) {
    return {Status::Failed, exit.describe() + (run != nullptr ? " after the case finished" : " before the case began")};
  }
  if (run != nullptr) return {*run->verdict, ""};
  if (seen.skipped_globally) return {Status::Skipped, "a global environment skipped it"};
  return {Status::Failed, "its name matched nothing in the program"};
}

Case make_case(const CaseRun* run, const Observation& seen, Transcript& transcript, const Exit& exit) {
  Case result;
  const auto [status, reason] = decide(run, seen, exit);
  result.status = status;
  result.started = exit.started;
  result.seconds = exit.seconds;
  if (exit.kind == Kind::Signalled) result.edit_diagnosis().signal = signal_name(exit.code);
  transcript.move_into(result, reason);
  return result;
}

/// For a case of a shared process. `clock` is when the case before it ended.
Case make_shared_case(CaseRun& run, const Observation& seen, const Exit& exit, double& clock) {
  Case result = make_case(&run, seen, run.transcript, exit);
  result.started = run.started.value_or(clock);
  result.seconds = run.seconds.value_or(std::max(0.0, exit.started + exit.seconds - *result.started));
  clock = *result.started + *result.seconds;
  return result;
}

Verdicts judge_shared(size_t test_count, Observation& seen, const Exit& exit) {
  Verdicts verdicts;
  std::vector<bool> settled(test_count);
  double clock = exit.started;
  const auto culprit = std::ranges::find_if(seen.runs, went_wrong);
  if (culprit != seen.runs.end()) {
    // Its output is its own and, for frameworks that cannot tell cases apart there, the process's.
    Case rest;
    seen.transcript.move_into(rest);
    culprit->transcript.add_text(*rest.output);
    // What befell the process after the case had ended is not the case's doing.
    const bool is_last = culprit + 1 == seen.runs.end();
    const Exit ending = is_last ? exit : Exit{Kind::Stopped, 0, exit.started, exit.seconds};
    verdicts.settled.emplace_back(culprit->test, make_shared_case(*culprit, seen, ending, clock));
    settled[culprit->test] = true;
  } else if (ended_well(seen, exit)) {
    for (CaseRun& run : seen.runs) {
      if (settled[run.test]) continue;
      verdicts.settled.emplace_back(run.test, make_shared_case(run, seen, exit, clock));
      settled[run.test] = true;
    }
    for (size_t test = 0; seen.skipped_globally && test < test_count; ++test) {
      Transcript shared = seen.transcript;
      verdicts.settled.emplace_back(test, make_case(nullptr, seen, shared, exit));
      settled[test] = true;
    }
  }
  // With a culprit, split where it stood. With none, halve: that finds a leak's owner in a few processes.
  std::vector<bool> goes_first(test_count);
  if (culprit != seen.runs.end()) {
    std::for_each(seen.runs.begin(), culprit, [&](const CaseRun& before) { goes_first[before.test] = true; });
  } else {
    std::fill_n(goes_first.begin(), test_count / 2, true);
  }
  verdicts.run_again.resize(2);
  for (size_t test = 0; test < test_count; ++test) {
    if (!settled[test]) verdicts.run_again[goes_first[test] ? 0 : 1].push_back(test);
  }
  std::erase_if(verdicts.run_again, [](const std::vector<size_t>& group) { return group.empty(); });
  return verdicts;
}

Verdicts judge(size_t test_count, Observation& seen, const Exit& exit) {
  if (test_count > 1) return judge_shared(test_count, seen, exit);
  auto run = std::ranges::find_if(seen.runs, went_wrong);
  if (run == seen.runs.end()) run = seen.runs.begin();
  Verdicts verdicts;
  verdicts.settled.emplace_back(0, make_case(seen.runs.empty() ? nullptr : &*run, seen, seen.transcript, exit));
  return verdicts;
}

}  // namespace

Regrouping NativeFramework::run(const Request& request, const VerdictListener& listener) {
  const std::unique_ptr<Observer> observer = observe(request.command, request.tests, *request.scratch);
  Watch watch = request.watch;
  watch.on_line = [&](std::string_view line) { return observer->read_line(line); };
  if (request.tests.size() > 1) watch.progress = [&] { return observer->cases_begun(); };
  observer->adjust(watch);
  const Exit exit = run_process(observer->command(), watch);
  Observation seen = observer->finish(exit);
  Verdicts verdicts = judge(request.tests.size(), seen, exit);
  for (auto& [place, result] : verdicts.settled) {
    Verdict verdict{place, std::move(result)};
    for (const CaseRun& run : seen.runs) {
      if (run.test == place || !is_failure(verdict.result.status)) break;
      verdict.predecessors.push_back(request.tests[run.test]);
    }
    listener(std::move(verdict));
  }
  return std::move(verdicts.run_again);
}

Case failure_of(const Exit& exit, Transcript& transcript, std::string_view reason) {
  Case failure;
  failure.status = exit.kind == Kind::Signalled     ? Status::Crashed
                   : exit.kind == Kind::TimedOut    ? Status::TimedOut
                   : exit.kind == Kind::Interrupted ? Status::Skipped
                                                    : Status::Failed;
  failure.started = exit.started;
  failure.seconds = exit.seconds;
  if (exit.kind == Kind::Signalled) failure.edit_diagnosis().signal = signal_name(exit.code);
  transcript.move_into(failure, reason);
  return failure;
}

}  // namespace assay
