#include <fmt/format.h>

#include <charconv>
#include <csignal>
#include <filesystem>

#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/outputs.h"
#include "cli/replicas.h"
#include "cli/report.h"
#include "cli/text.h"
#include "cli/warm_start.h"
#include "cli/watcher.h"

namespace burnish::cli {
namespace {

struct Arguments {
  ModelArguments model;
  DataArguments data;
  options::Training training;
  std::string validate, out, adapter_out, log, report;
};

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

bool names_an_adapter(const std::string& path) { return path.ends_with(".safetensors"); }

void require_outputs(const Arguments& arguments) {
  if (arguments.training.options.lora == 0 && (names_an_adapter(arguments.out) || !arguments.adapter_out.empty())) {
    throw InputError(fmt::format("{}: only a run with LoRA has an adapter to write; add --lora RANK",
                                 arguments.adapter_out.empty() ? arguments.out : arguments.adapter_out));
  }
  std::vector<std::string> others{arguments.data.path, arguments.validate, arguments.data.reading.tokenizer,
                                  arguments.training.options.loss_model};
  // Weights may replace those that the run starts from, as they are written only once it has succeeded.
  require_output(arguments.out, others, {".onnx", ".safetensors"});
  others.insert(others.end(), {arguments.model.path, arguments.out});
  if (!arguments.adapter_out.empty()) require_output(arguments.adapter_out, others, {".safetensors"});
  others.insert(others.end(), {arguments.adapter_out, arguments.model.loading.adapter, arguments.training.init_from});
  for (const std::string& path : {arguments.log, arguments.report}) {
    if (!path.empty()) require_output(path, others);
    others.push_back(path);
  }
}

void save(const Model& model, const Arguments& arguments) {
  if (!arguments.adapter_out.empty()) model.save_adapter(arguments.adapter_out);
  names_an_adapter(arguments.out) ? model.save_adapter(arguments.out) : model.save(arguments.out);
}

void train_with(const Arguments& arguments, const Strategy& strategy) {
  const bool writes = strategy.rank() == 0;
  if (writes) require_outputs(arguments);
  Model model = arguments.model.load(arguments.training.devices);
  warm_start(model, arguments.training, strategy);
  const Dataset data = arguments.data.load(arguments.data.path, arguments.model.path);

  TrainOptions options = arguments.training.options;
  options.strategy = strategy;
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
  const bool is_terminated = Watcher::was_terminated(result);
  if (is_terminated && !options.checkpoint_dir.empty()) {
    print_note(fmt::format("terminated after step {}; the run is saved in {}, and --resume goes on from there",
                           result.steps, options.checkpoint_dir));
    exit_as_terminated();
  }
  watcher.print_outcome(result);
  save(model, arguments);
  if (!arguments.report.empty()) page.save(arguments.report, result);
  fmt::print("wrote {} after {} in {}\n", arguments.out, count_text(result.steps, "step"),
             duration_text(elapsed.count()));
  if (is_terminated) exit_as_terminated();
}

void train(const Arguments& arguments) {
  with_strategy(arguments.training, [&](const Strategy& strategy) { train_with(arguments, strategy); });
}

}  // namespace

void add_train(const Command& program) {
  using options::value;
  const auto [command, arguments] =
      add_command(program, train, "train", "Train a model's weights",
                  "model.onnx --data train.npz --validate test.npz --epochs 2 --out tuned.onnx");
  command.add({
      value("validate", "PATH", arguments.validate,
            "Data to score after each epoch, or a share to hold out, such as 0.1"),
      value("save-adapter", "FILE", arguments.adapter_out, "With --lora: write the factors alone too, as safetensors"),
      value("log", "FILE", arguments.log, "Write JSON Lines, with a line for each step"),
      value("report", "FILE", arguments.report, "Write an HTML page: curves, confusion matrix, time by kernel"),
  });
  command.add(options::for_training(arguments.training, loss_names()));
  arguments.model.add_to(command);
  arguments.data.add_to(command);
  command.add(options::for_augmenting(arguments.data.reading));
  command.add({value("out", "FILE", arguments.out,
                     "The ONNX file to write; or, with --lora, a .safetensors file for the factors alone")
                   .required()});
}

}  // namespace burnish::cli
