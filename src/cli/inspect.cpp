#include <numeric>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/model_arguments.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct InspectArguments {
  ModelArguments model;
  bool json = false;
};

void print_ports(std::string_view title, const std::vector<ModelInfo::Port>& ports) {
  Rows rows;
  for (const ModelInfo::Port& port : ports) rows.push_back({port.name, port.type});
  print("\n{}\n", title);
  print_table(rows, "ll");
}

void print_operators(const std::vector<ModelInfo::Operator>& operators) {
  Rows rows;
  for (const ModelInfo::Operator& op : operators) {
    rows.push_back({op.name, count_text(op.count), op.supported ? "" : "not supported"});
  }
  print("\noperators\n");
  print_table(rows, "lrl");
}

void print_weights(const std::vector<ModelInfo::Weight>& weights) {
  Rows rows;
  int64_t trained = 0;
  int64_t frozen = 0;
  for (const ModelInfo::Weight& weight : weights) {
    rows.push_back({weight.alias.empty() ? weight.name : fmt::format("{} ({})", weight.alias, weight.name),
                    type_text(weight.dtype, weight.shape), weight.trains ? "trains" : "frozen", weight.reason});
    (weight.trains ? trained : frozen) +=
        std::reduce(weight.shape.begin(), weight.shape.end(), int64_t{1}, std::multiplies());
  }
  print("\nweights: {} that train, {} frozen\n", count_text(trained, "parameter"), count_text(frozen));
  print_table(rows, "llll");
}

void inspect(const InspectArguments& arguments) {
  const Model model = arguments.model.load();
  const ModelInfo& info = model.info();
  if (arguments.json) return print("{}", to_json(info));
  print("{}: opset {}\n", arguments.model.path, info.opset);
  print_ports("inputs", info.inputs);
  print_ports("outputs", info.outputs);
  if (!info.classes.empty()) print("\nclasses: {}\n", first_few(info.classes, info.classes.size()));
  if (!info.task.empty()) {
    print("\nrecipe, for the task {}\n", info.task);
    print_table(recipe_rows(info), "ll");
  }
  print_operators(info.operators);
  print_weights(info.weights);
}

}  // namespace

void add_inspect(const Command& program) {
  const auto [command, arguments] = add_command(
      program, inspect, "inspect", "List a model's inputs, outputs, recipe, operators and weights", "model.onnx");
  arguments.model.add_to(command);
  command.add({json_flag(arguments.json)});
}

}  // namespace burnish::cli
