#include "run/investigation.h"

#include <algorithm>
#include <numeric>

#include "process/process.h"
#include "results/causes.h"
#include "results/transcript.h"
#include "run/bisection.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

// gdb takes seconds to load a large program, and a thousand crashes seldom have a thousand causes.
constexpr int max_backtraces = 8;
constexpr int max_searches = 12;
constexpr int max_searches_of_a_cause = 3;
constexpr double search_budget_seconds = 600;
constexpr size_t max_named_culprits = 10;
constexpr double debugger_timeout_seconds = 30;
constexpr std::string_view backtrace_mark = "assay-backtrace";

Command with_tracing(Command command) {
  for (const char* name : {"BURNISH_VERBOSE", "ONEDNN_VERBOSE", "DNNL_VERBOSE", "MKLDNN_VERBOSE",
                           "CUDA_LAUNCH_BLOCKING", "HIP_LAUNCH_BLOCKING"}) {
    command.environment[name] = "1";
  }
  return command;
}

bool is_framework_frame(std::string_view frame) {
  return contains(frame, "ExceptionsInMethodIfSupported") || contains(frame, "Catch::RunContext::") ||
         contains(frame, "doctest::Context::run") || contains(frame, "_PyEval_EvalFrame");
}

/// `target` tells gdb what to debug, after its own commands.
std::string run_debugger(Command command, const std::string& gdb, const std::vector<std::string>& before,
                         const std::vector<std::string>& target, double timeout) {
  command.arguments = {gdb,       "--batch", "--nx",
                       "--quiet", "-ex",     "set print frame-arguments none"};  // they may be secrets
  command.environment["DEBUGINFOD_URLS"] = "";                                   // no downloads
  const std::string mark = "echo \\n" + std::string(backtrace_mark) + "\\n";
  std::string frames;
  bool marked = false;
  const auto keep_frames = [&](std::string_view line) {
    // The frames below the case's own body are the same every time.
    if (marked && !frames.empty() && is_framework_frame(line)) return false;
    if (marked && line.starts_with('#')) frames.append(line.substr(0, 500)) += '\n';
    marked |= line == backtrace_mark;
    return true;
  };
  run_process(command.with(before).with({"-ex", mark, "-ex", "backtrace 40"}).with(target),
              {.timeout = timeout, .on_line = keep_frames, .orphans = Watch::Orphans::KillSession});
  return frames;
}

/// A crash, a hang or a launch error.
bool needs_trace(const Case& failure) {
  return failure.status != Status::Failed || mentions_launch_error(failure.output.value_or(""));
}

/// Runs a failed case in fresh processes, after some of the cases that came before it.
class PoisonSearch {
 public:
  PoisonSearch(Framework& framework, const Request& request, const std::vector<const Test*>& predecessors)
      : framework_(framework), request_(request), predecessors_(predecessors) {}

  bool passes_alone() { return is_pass(probe({}).value_or(Status::Failed)); }

  /// Empty if the failure does not come back, or if the time runs out with too many suspects left.
  std::vector<const Test*> culprits() {
    const auto fails_after = [&](const std::vector<size_t>& positions) {
      const bool may_go_on = interrupt_signal() == 0 && now() < deadline_;
      return may_go_on && is_failure(probe(positions).value_or(Status::Passed));
    };
    // The nearest cases are the likeliest, and all of them may take long.
    std::vector<size_t> suspects;
    for (size_t count = 32; suspects.size() < predecessors_.size(); count *= 16) {
      suspects.resize(std::min(count, predecessors_.size()));
      std::iota(suspects.begin(), suspects.end(), predecessors_.size() - suspects.size());
      if (!fails_after(suspects)) continue;
      suspects = find_culprits(suspects, fails_after);
      return suspects.size() > max_named_culprits ? std::vector<const Test*>() : tests_at(suspects);
    }
    return {};
  }

 private:
  std::vector<const Test*> tests_at(const std::vector<size_t>& positions) const {
    std::vector<const Test*> tests;
    tests.reserve(positions.size() + 1);
    for (const size_t position : positions) tests.push_back(predecessors_[position]);
    return tests;
  }

  /// Nothing if the process did not get as far as the victim.
  std::optional<Status> probe(const std::vector<size_t>& positions) {
    Request request = request_;
    request.isolated = true;
    request.tests = tests_at(positions);
    request.tests.push_back(request_.tests.front());
    std::optional<Status> status;
    framework_.run(request, [&](const Verdict& verdict) {
      if (verdict.place == positions.size()) status = verdict.result.status;
    });
    return status;
  }

  Framework& framework_;
  const Request& request_;
  const std::vector<const Test*>& predecessors_;
  double deadline_ = now() + search_budget_seconds;
};

}  // namespace

std::vector<const Test*> Investigator::investigate(Case& failure, Framework& framework, const Request& request,
                                                   const std::vector<const Test*>& predecessors) {
  const bool traces = !options_.no_trace && needs_trace(failure);
  const auto traced_run_fails = [&](const std::vector<const Test*>& tests) {
    const double seconds = request.watch.timeout * static_cast<double>(tests.size());
    return trace(failure, framework.command_for(request.command, tests),
                 seconds > 0 ? seconds + 2 * framework.startup_seconds() : 0);
  };
  if ((traces && traced_run_fails(request.tests)) || predecessors.empty() || !may_bisect(failure)) return request.tests;
  PoisonSearch search(framework, request, predecessors);
  if (!search.passes_alone()) return request.tests;
  std::vector<const Test*> tests = search.culprits();
  failure.edit_diagnosis().passes_alone = true;
  for (const Test* culprit : tests) failure.edit_diagnosis().poisoned_by.push_back(culprit->name);
  tests.push_back(request.tests.front());
  if (traces && tests.size() > 1) traced_run_fails(tests);
  return tests;
}

bool Investigator::may_bisect(const Case& failure) {
  const std::scoped_lock lock(mutex_);
  return !options_.no_bisect && interrupt_signal() == 0 &&
         searches_by_cause_[cause_of(failure)]++ < max_searches_of_a_cause && searches_++ < max_searches;
}

bool Investigator::may_use_debugger() { return gdb_ && backtraces_++ < max_backtraces; }

std::string Investigator::backtrace_of_crash(const Command& command, double timeout) const {
  return run_debugger(command, *gdb_, {"-ex", "run"},
                      Command{.arguments = {"--args"}}.with(command.arguments).arguments,
                      timeout + debugger_timeout_seconds);
}

std::string Investigator::backtrace_of_process(int pid) const {
  return run_debugger({}, *gdb_, {}, {"--pid", std::to_string(pid)}, debugger_timeout_seconds);
}

/// Adds the traced attempt, the kernel and a backtrace. Returns whether that attempt failed too.
bool Investigator::trace(Case& failure, const Command& command, double timeout) {
  Diagnosis& diagnosis = failure.edit_diagnosis();
  const Command traced_command = with_tracing(command);
  Transcript transcript;
  const auto keep = [&](std::string_view line) {
    transcript.add_line(line);
    return true;
  };
  const auto look_inside = [&](int pid) {
    if (may_use_debugger()) diagnosis.backtrace = backtrace_of_process(pid);
  };
  const Exit exit = run_process(traced_command, {.timeout = timeout, .on_line = keep, .on_timeout = look_inside});
  if (exit.kind == Exit::Kind::Interrupted || exit.kind == Exit::Kind::NotStarted) return true;

  Case traced;
  traced.status = exit.is_clean()                                                       ? Status::Passed
                  : exit.kind == Exit::Kind::TimedOut                                   ? Status::TimedOut
                  : exit.kind == Exit::Kind::Exited && failure.status == Status::Failed ? Status::Failed
                                                                                        : Status::Crashed;
  traced.worker = failure.worker;
  traced.started = exit.started;
  traced.seconds = exit.seconds;
  transcript.move_into(traced);
  // A run that passed names no kernel, and then whatever the first one showed stands.
  if (const Diagnosis& found = traced.diagnosis(); !found.kernel.empty()) {
    diagnosis.kernel = found.kernel;
    diagnosis.kernel_state = found.kernel_state;
    diagnosis.kernel_detail = found.kernel_detail;
    failure.kernels = std::move(traced.kernels);
  }
  if (failure.attempts.empty()) failure.attempts.push_back(failure.as_attempt());
  failure.attempts.push_back(traced.as_attempt());
  failure.attempts.back().traced = true;
  if (exit.kind == Exit::Kind::Signalled && may_use_debugger()) {
    diagnosis.backtrace = backtrace_of_crash(traced_command, exit.seconds * 3);
  }
  return !exit.is_clean();
}

}  // namespace assay
