#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "burnish/version.h"
#include "cli/commands.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("burnish {}", version()));
    app_.require_subcommand(0, 1);
    arguments_.feeding.on_note = arguments_.training.on_note = print_note;
    arguments_.benchmark.on_note = arguments_.checking.on_note = print_note;
    add_inspect();
    add_run();
    add_train();
    add_eval();
    add_grad();
    add_bench();
    add_check();
  }

  void execute(int count, char** words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& help_or_version) {
      app_.exit(help_or_version);
      return;
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      throw InputError(
          fmt::format("{}; see `burnish {}--help`", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " "));
    }
    if (command_ == nullptr) throw InputError("give a command, such as inspect, run or train; see `burnish --help`");
    if (precision_ == "bf16") print_note("there are no bf16 kernels, so float32 is used");
    command_(arguments_);
  }

 private:
  static CLI::Option* add_count(CLI::App* command, const std::string& name, int64_t& count, const std::string& help) {
    return command->add_option(name, count, help)->check(CLI::Range(int64_t{1}, int64_t{1} << 31).description(""));
  }

  CLI::App* add_command(const std::string& name, void (*command)(const Arguments&), const std::string& purpose,
                        const std::string& example) {
    CLI::App* app = app_.add_subcommand(name, purpose);
    app->footer(fmt::format("Example: burnish {} {}", name, example));
    app->callback([this, command] { command_ = command; });
    app->add_option("MODEL", arguments_.model, "An ONNX file")->required();
    const auto shared = [&](const std::string& option, auto& value, const std::string& help) {
      return app->add_option(option, value, help)->group("EXECUTION");
    };
    shared("--threads", arguments_.execution.threads, "Default: every core that the process may use");
    shared("--device", arguments_.execution.device, "Where to run")->capture_default_str();
    shared("--precision", precision_, "Default: fp32")->check(CLI::IsMember({"fp32", "bf16"}));
    return app;
  }

  CLI::Option* add_data(CLI::App* command, std::string& target) {
    CLI::Option* data = command->add_option("--data", arguments_.data, "A .npz, .npy, IDX, CSV or JSON Lines file");
    command->add_option("--target", target, "The array to predict. Default: y, label, labels or target");
    return data;
  }

  static void add_loss(CLI::App* command, std::string& loss, std::string_view by_default) {
    command->add_option("--loss", loss, fmt::format("{}. Default: {}", fmt::join(loss_names(), ", "), by_default));
  }

  void add_json(CLI::App* command) { command->add_flag("--json", arguments_.json, "Print JSON"); }

  void add_inspect() {
    add_json(add_command("inspect", inspect, "List a model's inputs, outputs, operators and weights", "model.onnx"));
  }

  void add_run() {
    CLI::App* command = add_command("run", run, "Compute a model's outputs", "model.onnx --data x.npz --out y.npz");
    add_data(command, arguments_.feeding.target)->required();
    command->add_option("--out", arguments_.out, "The .npz file to write, with the outputs by name")->required();
    add_count(command, "--batch-size", arguments_.feeding.batch_size, "Default: the arrays go in whole");
  }

  void add_train() {
    CLI::App* command = add_command("train", train, "Train a model's weights",
                                    "model.onnx --data train.npz --validate test.npz --epochs 2 --out tuned.onnx");
    TrainOptions& options = arguments_.training;
    add_data(command, options.target)->required();
    command->add_option("--out", arguments_.out, "The ONNX file to write")->required();
    command->add_option("--validate", arguments_.validate,
                        "Data to score after each epoch, or a share to hold out, such as 0.1");
    add_count(command, "--early-stopping", options.early_stopping,
              "End after this many epochs with no lower validation loss, and keep the best");
    add_loss(command, options.loss, "chosen from the target");
    command->add_option("--label-smoothing", options.label_smoothing, "For cross-entropy; from 0 to 1");
    command->add_option("--optimizer", options.optimizer, "sgd, adam or adamw")->capture_default_str();
    command->add_option("--lr", options.learning_rate, "The learning rate. Default: 0.001");
    command->add_option("--momentum", options.momentum, "For sgd");
    command->add_option("--weight-decay", options.weight_decay, "Spares biases and the scales of norms");
    command->add_option("--clip", options.clip, "The largest norm of all gradients together");
    command->add_option("--schedule", options.schedule, "constant, linear or cosine")->capture_default_str();
    command->add_option("--warmup", options.warmup, "Steps over which the learning rate rises");
    CLI::Option* epochs = command->add_option("--epochs", options.epochs, "Passes over the data. Default: 1");
    command->add_option("--steps", options.steps, "Updates, going round the data as often as needed")->excludes(epochs);
    add_count(command, "--batch-size", options.batch_size, "Samples in a batch")->capture_default_str();
    add_count(command, "--accumulate", options.accumulate, "Batches in one update")->capture_default_str();
    command->add_option("--seed", options.seed, "Decides the order of the samples")->capture_default_str();
    command->add_flag_callback("--no-shuffle", [&] { options.shuffle = false; }, "Keep the data's own order");
    command->add_option("--log", arguments_.log, "A JSON Lines file to write, with a line for each step");
    command->add_option("--train-only", options.train_only, "Train only weights that match this pattern; repeats")
        ->allow_extra_args(false);
    command->add_option("--freeze", options.freeze, "Do not train weights that match this pattern; repeats")
        ->allow_extra_args(false);
  }

  void add_eval() {
    CLI::App* command = add_command("eval", eval, "Score a model on labelled data", "model.onnx --data test.npz");
    add_data(command, arguments_.feeding.target)->required();
    add_loss(command, arguments_.feeding.loss, "chosen from the target");
    add_count(command, "--batch-size", arguments_.feeding.batch_size, "Default: 32");
    add_json(command);
  }

  void add_grad() {
    CLI::App* command = add_command("grad", grad, "Compute gradients with respect to inputs or weights",
                                    "model.onnx --data batch.npz --wrt x,fc.weight --loss mse --out gradients.npz");
    add_data(command, arguments_.feeding.target)->required();
    command->add_option("--wrt", arguments_.wrt, "Names of inputs or weights, joined by commas")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->required();
    command->add_option("--out", arguments_.out, "The .npz file to write, with the gradients by name")->required();
    add_loss(command, arguments_.feeding.loss, "the sum of the first output");
    add_count(command, "--batch-size", arguments_.feeding.batch_size, "Default: the arrays go in whole");
  }

  void add_bench() {
    CLI::App* command =
        add_command("bench", bench, "Time a step, and show where the time goes", "model.onnx --train --batch-size 64");
    BenchmarkOptions& options = arguments_.benchmark;
    CLI::Option* train = command->add_flag("--train", options.train, "Time a training step, not inference");
    add_data(command, options.target)->description("Default: random inputs of the declared shapes");
    add_loss(command, options.loss, "chosen from the target");
    command->add_option("--optimizer", options.optimizer, "sgd, adam or adamw")->capture_default_str()->needs(train);
    add_count(command, "--batch-size", options.batch_size, "Default: 32 to train, 1 to run");
    add_count(command, "--steps", options.steps, "Default: as many as take two seconds");
    command->add_flag("--by-node", arguments_.by_node, "List each node's kernels apart");
    add_json(command);
  }

  void add_check() {
    CLI::App* command = add_command(
        "check", check, "Compare a model's tuned kernels with plain loops, or run ONNX test cases", "model.onnx");
    CheckOptions& options = arguments_.checking;
    command->get_option("MODEL")->description("An ONNX file, or a folder in ONNX's test-data layout");
    add_data(command, options.target)->description("Default: random inputs of the declared shapes");
    add_loss(command, options.loss, "chosen from the target");
    add_count(command, "--batch-size", options.batch_size, "Samples to use")->capture_default_str();
  }

  CLI::App app_{"Runs, differentiates and trains ONNX models.", "burnish"};
  Arguments arguments_;
  std::string precision_;
  void (*command_)(const Arguments&) = nullptr;
};

int report(std::string_view message, int status) {
  std::fflush(stdout);
  std::fputs(fmt::format("burnish: error: {}\n", message).c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace burnish::cli

int main(int count, char** words) {
  using namespace burnish::cli;
  try {
    CommandLine().execute(count, words);
    return std::fflush(stdout) == 0 ? 0 : report("the results could not be written to standard output", kFailed);
  } catch (const burnish::InputError& error) {
    return report(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return report("out of memory; try a smaller --batch-size", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
