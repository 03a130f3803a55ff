#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/outputs.h"
#include "cli/run_csv.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

struct Arguments {
  ModelArguments model;
  DataArguments data;
  DataOptions feeding{.on_note = print_note};
  std::string out;
};

void run(const Arguments& arguments) {
  require_output(arguments.out, {arguments.model.path, arguments.data.path}, {".npz", ".csv"});
  const Model model = arguments.model.load();
  const Dataset data = arguments.data.load(arguments.data.path, arguments.model.path);
  const TensorMap outputs = model.predict(data, arguments.feeding);
  if (names_csv(arguments.out)) {
    save_csv(arguments.out, outputs, model.info(), data.files());
  } else {
    save_npz(arguments.out, outputs);
  }
  print_written(arguments.out, outputs);
}

}  // namespace

void add_run(const Command& program) {
  const auto [command, arguments] =
      add_command(program, run, "run", "Compute a model's outputs", "model.onnx --data test.npz --out outputs.npz");
  arguments.model.add_to(command);
  arguments.data.add_to(command);
  command.add(
      {options::value("out", "FILE", arguments.out, "The .npz file to write, with the outputs by name, or a .csv file")
           .required()});
  command.add(options::for_predicting(arguments.feeding));
}

}  // namespace burnish::cli
