#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <filesystem>

#include <span>

#include "cli/adaptation_arguments.h"
#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/json.h"
#include "cli/model_arguments.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/run_arguments.h"
#include "cli/step_log.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

struct Arguments {
  ModelArguments model;
  DataArguments data;
  AdaptationArguments adaptation;
  RunArguments run;
  TrainOptions training;
  std::string validate, out, log, report;
};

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

// With the status that schedulers know as "stopped, and not finished".
[[noreturn]] void exit_as_terminated() { std::exit(128 + SIGTERM); }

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
  fmt::print(stderr, "{} of memory; {}{}\n", bytes_text(plan.memory_bytes), count_text(plan.threads, "thread"),
             plan.replicas > 1 ? fmt::format(", for each of {} replicas", plan.replicas) : "");
}

std::string moment_text(int64_t epoch) { return epoch == 0 ? "before training" : fmt::format("after epoch {}", epoch); }

void print_validation(const ValidationReport& report) {
  fmt::print("validation {}: {}\n", moment_text(report.epoch), score_text(report.score));
  std::fflush(stdout);
}

void require_outputs(const Arguments& arguments) {
  // --out may name the model itself, which is replaced only once training has succeeded.
  require_output(arguments.out, {arguments.data.path, arguments.validate});
  std::vector<std::string> others{arguments.model.path, arguments.data.path, arguments.validate, arguments.out};
  for (const std::string& path : {arguments.log, arguments.report}) {
    if (!path.empty()) require_output(path, others);
    others.push_back(path);
  }
}

// Shows a run and logs it, and stops it on a signal.
class Watcher {
 public:
  /// Sets the options' callbacks. `log_path` may be empty.
  Watcher(TrainOptions& options, std::string log_path) : log_path_(std::move(log_path)) {
    options.on_note = std::bind_front(&Watcher::note, this);
    options.on_step = std::bind_front(&Watcher::after_step, this);
    options.on_start = [this, &options](const TrainPlan& plan) {
      catch_stop_signals();
      if (!log_path_.empty()) log_.emplace(log_path_, plan.steps_done);
      print_plan(plan, options);
      progress_.emplace(plan);
    };
    options.on_validation = [this](const ValidationReport& report) {
      end_line();
      print_validation(report);
      last_loss_ = report.score.loss;
    };
  }

  void end_line() {
    if (progress_) progress_->end_line();
  }

  /// Of the last validation.
  double last_loss() const { return last_loss_; }

 private:
  void note(const std::string& text) {
    end_line();
    print_note(text);
  }

  bool after_step(const StepReport& report) {
    if (log_ && !log_->add(report))
      note(fmt::format("{}: writing failed at step {}, so the log ends there", log_path_, report.step));
    progress_->advance(report);
    return stop_signal == 0;
  }

  std::string log_path_;
  std::optional<StepLog> log_;
  std::optional<Progress> progress_;
  double last_loss_ = 0;
};

void print_outcome(const TrainResult& result, const TrainOptions& options, double last_loss) {
  if (result.stopped)
    print_note(fmt::format("interrupted after step {}; saving the weights as they are", result.steps));
  if (result.best_epoch) {
    fmt::print("kept the weights from {}: {}\n", moment_text(*result.best_epoch), score_text(*result.after));
  }
  if (result.after && (options.lora != 0 || (!result.best_epoch && result.after->loss != last_loss))) {
    fmt::print("validation as saved: {}\n", score_text(*result.after));
  }
}

void train_with(const Arguments& arguments, const Strategy& strategy) {
  const bool writes = strategy.rank() == 0;
  if (writes) require_outputs(arguments);
  Model model = arguments.model.load();
  arguments.run.warm_start(model, strategy);
  const Dataset data = arguments.data.load(arguments.data.path, arguments.model.path);

  TrainOptions options = arguments.training;
  options.strategy = strategy;
  arguments.adaptation.complete(options, arguments.out);
  const auto share = share_in(arguments.validate);
  options.validation_share = share.value_or(0);
  Watcher watcher(options, writes ? arguments.log : "");
  Report page(arguments.model.path, arguments.data.path);
  if (writes && !arguments.report.empty()) page.listen(options);

  const auto start = std::chrono::steady_clock::now();
  const TrainResult result =
      arguments.validate.empty() || share
          ? model.train(data, options)
          : model.train(data, arguments.data.load(arguments.validate, arguments.model.path), options);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  watcher.end_line();
  if (!writes) return;
  const bool is_terminated = result.stopped && stop_signal != SIGINT;  // perhaps by a signal to another rank
  if (is_terminated && !options.checkpoint_dir.empty()) {
    print_note(fmt::format("terminated after step {}; the run is saved in {}, and --resume goes on from there",
                           result.steps, options.checkpoint_dir));
    exit_as_terminated();
  }
  print_outcome(result, options, watcher.last_loss());
  arguments.adaptation.save(model, arguments.out);
  if (!arguments.report.empty()) page.save(arguments.report, result);
  fmt::print("wrote {} after {} in {}\n", arguments.out, count_text(result.steps, "step"),
             duration_text(elapsed.count()));
  if (is_terminated) exit_as_terminated();
}

void train(const Arguments& arguments) {
  arguments.run.with_strategy([&](const Strategy& strategy) { train_with(arguments, strategy); });
}

}  // namespace

void add_train(const Command& program) {
  const auto [command, arguments] =
      add_command(program, train, "train", "Train a model's weights",
                  "model.onnx --data train.npz --validate test.npz --epochs 2 --out tuned.onnx");
  arguments.model.add_to(command);
  TrainOptions& options = arguments.training;
  arguments.data.add_to(command, options.target).required();
  arguments.data.add_augmentation_to(command);
  command
      .add("--out", arguments.out, "The ONNX file to write; with --lora, or a .safetensors file for the adapter alone")
      .required();
  command.add("--validate", arguments.validate, "Data to score after each epoch, or a share to hold out, such as 0.1");
  command.add_count("--early-stopping", options.early_stopping,
                    "End after this many epochs with no lower validation loss, and keep the best");
  add_loss(command, options.loss, "chosen from the target");
  command.add("--label-smoothing", options.label_smoothing, "For cross-entropy; from 0 to 1");
  command.add("--optimizer", options.optimizer, "sgd, adam or adamw").show_default();
  command.add("--lr", options.learning_rate, "The learning rate. Default: 0.001, or less for a large model");
  command.add("--momentum", options.momentum, "For sgd");
  command.add("--weight-decay", options.weight_decay, "Spares biases and the scales of norms");
  command.add("--clip", options.clip, "The largest norm of all gradients together");
  command.add("--schedule", options.schedule, "constant, linear or cosine").show_default();
  command.add("--warmup", options.warmup, "Steps over which the learning rate rises");
  const Option epochs = command.add("--epochs", options.epochs, "Passes over the data. Default: 1");
  command.add("--steps", options.steps, "Updates, going round the data as often as needed").excludes(epochs);
  command.add_count("--batch-size", options.batch_size, "Samples in a batch").show_default();
  command.add_count("--accumulate", options.accumulate, "Batches in one update").show_default();
  command.add("--seed", options.seed, "Decides the order of the samples").show_default();
  command.add_flag("--no-shuffle", options.shuffle, "Keep the data's own order", false);
  command.add("--log", arguments.log, "A JSON Lines file to write, with a line for each step");
  command.add("--report", arguments.report, "An HTML page to write: curves, confusion matrix, time by kernel");
  arguments.adaptation.add_to(command, options);
  arguments.run.add_to(command, options);
}

}  // namespace burnish::cli
