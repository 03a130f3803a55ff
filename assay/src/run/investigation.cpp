#include "run/investigation.h"

#include "process/process.h"
#include "results/causes.h"
#include "results/transcript.h"
#include "support/text.h"

namespace assay {
namespace {

// gdb takes seconds to load a large program, and a thousand crashes seldom have a thousand causes.
constexpr int most_backtraces = 8;
constexpr double debugger_patience_seconds = 30;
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
         contains(frame, "doctest::Context::run");
}

/// `target` tells gdb what to debug, after its own commands.
std::string run_debugger(Command command, const std::string& gdb, const std::vector<std::string>& before,
                         const std::vector<std::string>& target, double timeout) {
  command.arguments = {gdb, "--batch", "--nx", "--quiet"};
  command.environment["DEBUGINFOD_URLS"] = "";  // no downloads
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
              {.timeout = timeout, .on_line = keep_frames, .leftovers = Watch::Leftovers::EndSession});
  return frames;
}

}  // namespace

bool Investigator::is_worth_it(const Case& failure) {
  return failure.status != Status::Failed || mentions_launch_error(failure.output.value_or(""));
}

bool Investigator::may_use_debugger() { return gdb_ && backtraces_++ < most_backtraces; }

std::string Investigator::backtrace_of_crash(const Command& command, double timeout) const {
  return run_debugger(command, *gdb_, {"-ex", "run"},
                      Command{.arguments = {"--args"}}.with(command.arguments).arguments,
                      timeout + debugger_patience_seconds);
}

std::string Investigator::backtrace_of_process(int pid) const {
  return run_debugger({}, *gdb_, {}, {"--pid", std::to_string(pid)}, debugger_patience_seconds);
}

void Investigator::investigate(Case& failure, const Command& command, double timeout) {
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
  if (exit.kind == Exit::Kind::Interrupted || exit.kind == Exit::Kind::NotStarted) return;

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
}

}  // namespace assay
