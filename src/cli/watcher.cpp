#include "cli/watcher.h"

#include <fmt/format.h>

#include <atomic>
#include <csignal>

#include "cli/terminal.h"

namespace burnish::cli {
namespace {

std::atomic<int> stop_signal{0};

// A second Ctrl-C kills the run, but a second SIGTERM does not: launchers pass on what they get.
void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { stop_signal = number; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup has it ignored
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

Interruption interruption() {
  return stop_signal == 0 ? Interruption::None : stop_signal == SIGINT ? Interruption::Stop : Interruption::Suspend;
}

void print_plan(const TrainPlan& plan, const TrainOptions& options) {
  show(stderr,
       fmt::format("training {} in {} ({}); {} are frozen\n", count_text(plan.trainable_parameters, "parameter"),
                   count_text(std::ssize(plan.weights), "weight"), first_few(plan.weights, 4),
                   count_text(plan.frozen_parameters)));
  show(stderr, fmt::format("{} loss; {} at a learning rate of {:g} ({})\n", plan.loss, options.optimizer,
                           plan.learning_rate, plan.schedule));
  show(stderr,
       fmt::format("{}, {} a step: {}\n", count_text(plan.samples, "sample"), count_text(plan.samples_per_step),
                   plan.steps == 0 && options.steps != 0 && options.epochs != 0
                       ? "for as long as validation improves"
                       : fmt::format("{} in {}", count_text(plan.steps, "step"), count_text(plan.epochs, "epoch"))));
  show(stderr, fmt::format("{} of memory; {}{}\n", bytes_text(plan.memory_bytes), count_text(plan.threads, "thread"),
                           plan.replicas > 1 ? fmt::format(", for each of {} replicas", plan.replicas) : ""));
}

std::string moment_text(int64_t epoch) { return epoch == 0 ? "before training" : fmt::format("after epoch {}", epoch); }

}  // namespace

Watcher::Watcher(TrainOptions& options) : options_(options) {
  options.on_start = std::bind_front(&Watcher::start, this);
  options.on_note = std::bind_front(&Watcher::note, this);
  options.on_validation = std::bind_front(&Watcher::after_validation, this);
  options.interruption = interruption;
  options.on_step = [this](const StepReport& report) {
    progress_->advance(report);
    return true;
  };
}

void Watcher::start(const TrainPlan& plan) {
  catch_stop_signals();
  print_plan(plan, options_);
  is_open_ended_ = plan.steps == 0;
  progress_.emplace(plan);
}

void Watcher::note(const std::string& text) {
  end_line();
  print_note(text);
}

void Watcher::after_validation(const ValidationReport& report) {
  last_score_ = score_text(report.score);
  // A run that ends by itself may take hundreds of short epochs.
  constexpr int64_t kEvery = 10;
  const auto now = std::chrono::steady_clock::now();
  if (is_open_ended_ && report.epoch > kEvery && report.epoch % kEvery != 0 && now - printed_ < std::chrono::seconds(2))
    return;
  printed_ = now;
  end_line();
  print("validation {}: {}\n", moment_text(report.epoch), score_text(report.score));
  std::fflush(stdout);
}

void Watcher::end_line() {
  if (progress_) progress_->end_line();
}

void Watcher::print_outcome(const TrainResult& result) {
  end_line();
  if (result.stopped && result.written.empty()) {
    return print_note(fmt::format("terminated after step {}; the run is saved in {}, and --resume goes on from there",
                                  result.steps, options_.checkpoint_dir));
  }
  if (result.stopped) print_note(fmt::format("interrupted after step {}", result.steps));
  if (!result.after) return;
  if (result.best_epoch)
    print("kept the weights from {}: {}\n", moment_text(*result.best_epoch), score_text(*result.after));
  if (options_.lora != 0 || (!result.best_epoch && score_text(*result.after) != last_score_))
    print("validation as saved: {}\n", score_text(*result.after));
  print_details(*result.after);
}

int Watcher::status_for(const TrainResult& result) {
  constexpr int kSignalled = 128;
  if (stop_signal != 0) return kSignalled + stop_signal;
  return kSignalled + (result.interruption == Interruption::Stop ? SIGINT : SIGTERM);
}

}  // namespace burnish::cli
