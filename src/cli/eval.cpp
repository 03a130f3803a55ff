#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/json.h"
#include "cli/model_arguments.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

struct Arguments {
  ModelArguments model;
  DataArguments data;
  DataOptions feeding{.on_note = print_note};
  bool json = false;
};

void eval(const Arguments& arguments) {
  const Model model = arguments.model.load();
  const Score score = model.evaluate(arguments.data.load(arguments.data.path, arguments.model.path), arguments.feeding);
  if (arguments.json) return fmt::print("{}", to_json(score));
  fmt::print("{} on {}\n", score_text(score), count_text(score.samples, "sample"));
}

}  // namespace

void add_eval(const Command& program) {
  const auto [command, arguments] =
      add_command(program, eval, "eval", "Score a model on labelled data", "model.onnx --data test.npz");
  arguments.model.add_to(command);
  arguments.data.add_to(command);
  command.add(options::for_evaluating(arguments.feeding, loss_names()));
  command.add({json_flag(arguments.json)});
}

}  // namespace burnish::cli
