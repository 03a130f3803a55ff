#include <chrono>

#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/replicas.h"
#include "cli/terminal.h"
#include "cli/watcher.h"

namespace burnish::cli {
namespace {

struct TrainArguments {
  ModelArguments model;
  DataArguments data;
  options::Training training;
};

void train_with(const TrainArguments& arguments, TrainOptions options) {
  Model model = arguments.model.load(arguments.training.devices);
  const Dataset data = arguments.data.load();
  Watcher watcher(options);
  const auto start = std::chrono::steady_clock::now();
  const TrainResult result = model.train(data, options);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (options.strategy.rank() != 0) return;
  watcher.print_outcome(result);
  if (!result.written.empty())
    print("wrote {} after {} in {}\n", result.written, count_text(result.steps, "step"),
          duration_text(elapsed.count()));
  if (result.stopped) std::exit(Watcher::status_for(result));
}

void train(const TrainArguments& arguments) {
  if (arguments.training.options.out.empty() && arguments.training.options.save_adapter.empty())
    throw InputError("--out is required, or with LoRA --save-adapter; see `burnish train --help`");
  with_strategy(arguments.training, [&](const TrainOptions& options) { train_with(arguments, options); });
}

}  // namespace

void add_train(const Command& program) {
  const auto [command, arguments] =
      add_command(program, train, "train", "Train a model's weights",
                  "model.onnx --data train.npz --validate test.npz --epochs 2 --out tuned.onnx");
  arguments.model.add_to(command);
  arguments.data.add_to(command);
  command.add(options::for_training(arguments.training));
  command.add(options::for_augmenting(arguments.data.reading));
}

}  // namespace burnish::cli
