#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <span>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

std::atomic<bool> interrupted{false};

// The first Ctrl-C asks the run to end. The handler then resets, so that a second one kills it.
void catch_first_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

// --validate takes a file, or a number if no file has that name.
std::optional<double> share_in(const std::string& validate) {
  double share = 0;
  std::error_code ignored;
  const auto [end, error] = std::from_chars(validate.data(), validate.data() + validate.size(), share);
  if (error != std::errc() || *end != '\0' || std::filesystem::exists(validate, ignored)) return std::nullopt;
  return share;
}

void print_plan(const TrainPlan& plan, const TrainOptions& options) {
  constexpr size_t kNamesShown = 4;
  const std::span shown(plan.weights.data(), std::min(plan.weights.size(), kNamesShown));
  fmt::print(stderr, "training {} in {} ({}{}); {} stay fixed\n", count_text(plan.trained_numbers, "number"),
             count_text(std::ssize(plan.weights), "weight"), fmt::join(shown, ", "),
             plan.weights.size() > kNamesShown ? ", ..." : "", count_text(plan.frozen_numbers));
  fmt::print(stderr, "{} loss; {} at a learning rate of {:g} ({})\n", plan.loss, options.optimizer, plan.learning_rate,
             options.schedule);
  fmt::print(stderr, "{}, {} a step: {} in {}\n", count_text(plan.samples, "sample"), count_text(plan.samples_per_step),
             count_text(plan.steps, "step"), count_text(plan.epochs, "epoch"));
  fmt::print(stderr, "{} of memory; {}\n", bytes_text(plan.memory_bytes), count_text(plan.threads, "thread"));
}

std::string moment_text(int64_t epoch) { return epoch == 0 ? "before training" : fmt::format("after epoch {}", epoch); }

void print_validation(const ValidationReport& report) {
  fmt::print("validation {}: {}\n", moment_text(report.epoch), score_text(report.score));
  std::fflush(stdout);
}

}  // namespace

void train(const Arguments& arguments) {
  // --out may name the model itself, which is replaced only once training has succeeded.
  require_output(arguments.out, {arguments.data, arguments.validate});
  if (!arguments.log.empty()) {
    require_output(arguments.log, {arguments.model, arguments.data, arguments.validate, arguments.out});
  }
  Model model = Model::load(arguments.model, arguments.execution);
  const Dataset data = Dataset::load(arguments.data);

  std::optional<Progress> progress;
  std::ofstream log;
  TrainOptions options = arguments.training;
  const auto share = share_in(arguments.validate);
  options.validation_share = share.value_or(0);
  options.on_start = [&](const TrainPlan& plan) {
    catch_first_interrupt();
    if (!arguments.log.empty()) log.open(arguments.log);
    print_plan(plan, options);
    progress.emplace(plan);
  };
  options.on_step = [&](const StepReport& report) {
    // A full disk is no reason to lose the run.
    if (!arguments.log.empty() && !log.bad() && !(log << to_json(report) << std::flush)) {
      log.setstate(std::ios::badbit);
      progress->end_line();
      print_note(fmt::format("{}: writing failed at step {}, so the log ends there", arguments.log, report.step));
    }
    progress->advance(report);
    return !interrupted;
  };
  options.on_validation = [&](const ValidationReport& report) {
    progress->end_line();
    print_validation(report);
  };

  const auto start = std::chrono::steady_clock::now();
  const TrainResult result = arguments.validate.empty() || share
                                 ? model.train(data, options)
                                 : model.train(data, Dataset::load(arguments.validate), options);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  progress.reset();
  if (result.stopped)
    print_note(fmt::format("interrupted after step {}; saving the weights as they are", result.steps));
  if (result.best_epoch) {
    fmt::print("kept the weights from {}: {}\n", moment_text(*result.best_epoch), score_text(*result.after));
  }
  model.save(arguments.out);
  fmt::print("wrote {} after {} in {}\n", arguments.out, count_text(result.steps, "step"),
             duration_text(elapsed.count()));
}

}  // namespace burnish::cli
