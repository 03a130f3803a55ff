#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct EvalArguments {
  ModelArguments model;
  DataArguments data;
  DataOptions feeding{.on_note = print_note};
  bool json = false;
};

void eval(const EvalArguments& arguments) {
  const Model model = arguments.model.load();
  const Score score = model.evaluate(arguments.data.load(), arguments.feeding);
  if (arguments.json) return print("{}\n", detail::to_json(score, true));
  print("{} on {}\n", score_text(score), count_text(score.samples, "sample"));
  print_details(score);
}

}  // namespace

void add_eval(const Command& program) {
  const auto [command, arguments] =
      add_command(program, eval, "eval", "Score a model on labelled data", "model.onnx --data test.npz");
  arguments.model.add_to(command);
  arguments.data.add_to(command);
  command.add(options::for_evaluating(arguments.feeding));
  command.add({json_flag(arguments.json)});
}

}  // namespace burnish::cli
