#include "pytest/worker.h"

#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <utility>

#include "import/json.h"
#include "report/json_writer.h"
#include "results/causes.h"
#include "support/error.h"
#include "support/output_file.h"
#include "support/paths.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

constexpr std::string_view worker_script =
#include "assay_worker.inc"
    ;

/// Makes the worker print its Python stacks. Tests are unlikely to want this signal.
int stack_signal() { return SIGRTMIN + 11; }

bool is_stack_heading(std::string_view line) { return line.ends_with("(most recent call first):"); }

bool is_runner_frame(std::string_view line) {
  return contains(line, "/_pytest/") || contains(line, "/pluggy/") || contains(line, "/assay_worker.py");
}

/// Moves faulthandler's last dump from the output to the diagnosis, without pytest's own frames.
void extract_python_stack(Case& failure) {
  std::string rest;
  std::string stack;
  std::string dump;
  for (const std::string_view line : split(*failure.output, '\n')) {
    if (is_stack_heading(line) || (!dump.empty() && (line.empty() || line.starts_with("  ")))) {
      if (dump.empty()) rest += std::exchange(stack, "");
      dump.append(line) += '\n';
      if (!line.empty() && !is_runner_frame(line)) stack.append(line) += '\n';
    } else if (!line.starts_with("Extension modules: ")) {
      dump.clear();
      rest.append(line) += '\n';
    }
  }
  // faulthandler lists the newest thread first, and the one that matters is the current one.
  if (const size_t current = stack.find("Current thread "); current != std::string::npos) {
    stack = stack.substr(current) + stack.substr(0, current);
  }
  failure.output = std::move(rest);
  failure.edit_diagnosis().python_stack = std::move(stack);
}

/// "file:line" of the innermost frame in the case's own file.
std::string location_in_stack(std::string_view stack, const Test& test) {
  const std::string file = test.selector.substr(0, test.selector.find("::"));
  const std::string frame = "File \"" + file + "\", line ";
  const size_t at = stack.find(frame);
  if (at == std::string_view::npos) return "";
  stack.remove_prefix(at + frame.size());
  return file + ":" + std::string(take_until(stack, ' '));
}

}  // namespace

PytestWorker::PytestWorker(Command python, const Settings& settings)
    : python_(std::move(python)),
      marker_("@" + file_name(scratch_.path()) + "@"),  // its own, so that no test's output can pass for an event
      exchange_path_(scratch_.fresh_path("exchange.json")) {
  const std::string script = scratch_.fresh_path("assay_worker.py");
  write_file(script, [](const Sink& sink) { sink(worker_script); });
  std::string encoded;
  JsonWriter json([&](std::string_view piece) { encoded += piece; });
  json.open('{').key("marker").text(marker_).key("exchange").text(exchange_path_);
  json.key("stack_signal")
      .integer(stack_signal())
      .key("lists")
      .integer(settings.lists ? 1 : 0)
      .key("avoided")
      .open('[');
  for (const std::string& name : settings.avoided) json.text(name);
  json.close(']').close('}').flush();
  // Uncaptured, since what pytest has captured dies with the process.
  Command command = python_.with({"-u", script, encoded, "--capture=no", "--quiet", "--no-summary", "--color=no"})
                        .with(settings.paths);
  command.environment["ASSAY_SHARED_FOLDER"] = settings.shared_folder;
  process_ = std::make_unique<Process>(command, Process::Input::Pipe);
}

void PytestWorker::follow(Watch watch, const bool& is_done) {
  if (exit_) return;
  watch.on_line = [this](std::string_view line) { return read_line(line); };
  watch.new_timeout = [this, seconds = watch.timeout] {
    return std::exchange(made_progress_, false) ? std::optional(seconds) : std::nullopt;
  };
  watch.on_timeout = [](int pid) {
    constexpr int microseconds_to_print = 200'000;
    kill(pid, stack_signal());
    usleep(microseconds_to_print);
  };
  watch.orphans = Watch::Orphans::KillGroup;
  exit_ = process_->wait_until(watch, [&] { return is_done; });
}

bool PytestWorker::read_line(std::string_view line) {
  const size_t at = line.find(marker_);
  if (at != 0) transcript_.add_line(line.substr(0, at));
  if (at == std::string_view::npos) return true;
  try {
    read_event(parse_json(line.substr(at + marker_.size())));
  } catch (const InputError&) {
    transcript_.add_line(line.substr(at));  // a test printed the worker's arguments
  }
  return !retired_ && !out_of_step_;
}

void PytestWorker::read_event(const nlohmann::json& event) {
  if (!event.is_object()) return;
  const std::string kind = event.value("event", "");
  made_progress_ = true;
  if (kind == "started") {
    has_pytest_ = true;
  } else if (kind == "collecting") {
    collecting_ = event.value("name", "");
    if (!collecting_.empty()) transcript_ = {};
  } else if (kind == "ready" || kind == "done") {
    (kind == "ready" ? is_ready_ : order_done_) = true;
    transcript_ = {};
  } else if (kind == "begin" && request_ != nullptr && !open_case_ && reported_ < request_->tests.size()) {
    open_case_.emplace().started = now();
  } else if (kind == "property" && open_case_) {
    open_case_->edit_diagnosis().properties.emplace_back(event.value("name", ""), event.value("value", ""));
  } else if (kind == "end" && open_case_) {
    end_case(event);
  } else if (kind == "begin" || kind == "end") {
    out_of_step_ = true;  // an event was lost, and the verdicts that follow would go to the wrong cases
  }
}

void PytestWorker::end_case(const nlohmann::json& event) {
  Case result = std::move(*open_case_);
  result.status = parse_status(event.value("status", "")).value_or(Status::Failed);
  result.seconds = event.value("seconds", 0.0);
  const std::string outcome = event.value("outcome", "");
  const std::string reason = summarise(event.value("reason", ""));
  if (!outcome.empty() || !reason.empty()) {
    result.edit_diagnosis().outcome = outcome;
    result.edit_diagnosis().message = outcome + (outcome.empty() || reason.empty() ? "" : ": ") + reason;
  }
  if (is_failure(result.status)) result.edit_diagnosis().location = event.value("location", "");
  transcript_.move_into(result);
  // After such an error a GPU context fails every later call.
  retired_ = is_failure(result.status) && mentions_launch_error(result.diagnosis().message);
  report(std::move(result));
}

void PytestWorker::report(Case result) {
  open_case_.reset();
  Verdict verdict{.place = reported_++, .result = std::move(result)};
  if (is_failure(verdict.result.status)) verdict.predecessors = cases_run_;
  cases_run_.push_back(request_->tests[verdict.place]);
  seen_.insert(cases_run_.back());
  (*listener_)(std::move(verdict));
}

std::optional<Exit> PytestWorker::wait_until_ready(double timeout) {
  follow({.timeout = timeout}, is_ready_);
  return is_ready_ ? std::nullopt : exit_;
}

std::optional<std::string> PytestWorker::list(double timeout) {
  order_done_ = false;
  process_->send("list\n");
  follow({.timeout = timeout}, order_done_);
  return order_done_ ? std::optional(read_file(exchange_path_)) : std::nullopt;
}

size_t PytestWorker::run(const Request& request, const VerdictListener& listener) {
  write_file(exchange_path_, [&](const Sink& sink) {
    JsonWriter json(sink);
    json.open('[');
    for (const Test* test : request.tests) json.text(test->selector);
    json.close(']').flush();
  });
  request_ = &request;
  listener_ = &listener;
  reported_ = 0;
  order_done_ = false;
  process_->send("run\n");
  follow(request.watch, order_done_);
  if (open_case_) {
    const bool exited = exit_ && exit_->kind == Exit::Kind::Exited;
    const Exit exit = exit_.value_or(Exit{.kind = Exit::Kind::Stopped});
    Case result = take_failure(exit, exit.describe() + (exited ? " before the case finished" : ""));
    if (exited && exit.code != 0) result.status = Status::Crashed;
    result.started = open_case_->started;
    result.seconds = now() - *result.started;
    result.edit_diagnosis().location = location_in_stack(result.diagnosis().python_stack, *request.tests[reported_]);
    retired_ = true;
    report(std::move(result));
  }
  request_ = nullptr;
  return reported_;
}

std::optional<Case> PytestWorker::finish(double timeout) {
  const bool died_early = exit_.has_value();
  begin_shutdown();
  follow({.timeout = timeout}, false);
  if (retired_ || (exit_->is_clean() && !died_early) || exit_->kind == Exit::Kind::Interrupted) return std::nullopt;
  const bool exited = exit_->kind == Exit::Kind::Exited && !died_early;
  Case failure = take_failure(*exit_, exited ? "error in tear-down of the session, after this case"
                                             : "its worker " + exit_->describe() + " after the case finished");
  if (exited) failure.edit_diagnosis().outcome = "error in tear-down";
  return failure;
}

Case PytestWorker::take_failure(const Exit& exit, std::string_view reason) {
  Case failure = failure_of(exit, transcript_, reason);
  extract_python_stack(failure);
  return failure;
}

}  // namespace assay
