#include "cli/watcher.h"

#include <fmt/format.h>

#include <atomic>
#include <csignal>

#include "cli/text.h"

namespace burnish::cli {
namespace {

std::atomic<int> stop_signal{0};

// Both ask the run to end. A second Ctrl-C kills it, but a second SIGTERM does not: launchers pass on what they get.
void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { stop_signal = number; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on the size of files is then like a full disk
}

void print_plan(const TrainPlan& plan, const TrainOptions& options) {
  fmt::print(stderr, "training {} in {} ({}); {} stay fixed\n", count_text(plan.trained_numbers, "number"),
             count_text(std::ssize(plan.weights), "weight"), first_few(plan.weights, 4),
             count_text(plan.frozen_numbers));
  fmt::print(stderr, "{} loss; {} at a learning rate of {:g} ({})\n", plan.loss, options.optimizer, plan.learning_rate,
             options.schedule);
  fmt::print(stderr, "{}, {} a step: {} in {}\n", count_text(plan.samples, "sample"), count_text(plan.samples_per_step),
             count_text(plan.steps, "step"), count_text(plan.epochs, "epoch"));
  fmt::print(stderr, "{} of memory; {}{}\n", bytes_text(plan.memory_bytes), count_text(plan.threads, "thread"),
             plan.replicas > 1 ? fmt::format(", for each of {} replicas", plan.replicas) : "");
}

std::string moment_text(int64_t epoch) { return epoch == 0 ? "before training" : fmt::format("after epoch {}", epoch); }

}  // namespace

Watcher::Watcher(TrainOptions& options, std::string log_path) : options_(options), log_path_(std::move(log_path)) {
  options.on_start = std::bind_front(&Watcher::start, this);
  options.on_note = std::bind_front(&Watcher::note, this);
  options.on_step = std::bind_front(&Watcher::after_step, this);
  options.on_validation = std::bind_front(&Watcher::after_validation, this);
}

void Watcher::start(const TrainPlan& plan) {
  catch_stop_signals();
  if (!log_path_.empty()) log_.emplace(log_path_, plan.steps_done);
  print_plan(plan, options_);
  progress_.emplace(plan);
}

void Watcher::note(const std::string& text) {
  end_line();
  print_note(text);
}

bool Watcher::after_step(const StepReport& report) {
  if (log_ && !log_->add(report))
    note(fmt::format("{}: writing failed at step {}, so the log ends there", log_path_, report.step));
  progress_->advance(report);
  return stop_signal == 0;
}

void Watcher::after_validation(const ValidationReport& report) {
  end_line();
  fmt::print("validation {}: {}\n", moment_text(report.epoch), score_text(report.score));
  std::fflush(stdout);
  last_loss_ = report.score.loss;
}

void Watcher::end_line() {
  if (progress_) progress_->end_line();
}

void Watcher::print_outcome(const TrainResult& result) const {
  if (result.stopped)
    print_note(fmt::format("interrupted after step {}; saving the weights as they are", result.steps));
  if (result.best_epoch) {
    fmt::print("kept the weights from {}: {}\n", moment_text(*result.best_epoch), score_text(*result.after));
  }
  if (result.after && (options_.lora != 0 || (!result.best_epoch && result.after->loss != last_loss_))) {
    fmt::print("validation as saved: {}\n", score_text(*result.after));
  }
}

bool Watcher::was_terminated(const TrainResult& result) { return result.stopped && stop_signal != SIGINT; }

}  // namespace burnish::cli
