#include "burnish/detail/front_ends.h"
#include "cli/commands.h"
#include "cli/csv_file.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/run_csv.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct RunArguments {
  ModelArguments model;
  DataArguments data;
  DataOptions feeding{.on_note = print_note};
  std::string out;
};

void run(const RunArguments& arguments) {
  const Model model = arguments.model.load();
  if (arguments.data.path.empty() && !model.info().inputs.empty())
    throw InputError("--data is required, as the model has inputs");
  const Dataset data = arguments.data.load_if_given().value_or(Dataset(TensorMap()));
  require_output(arguments.out, files_read(model, data), {".npz", ".csv"});
  const TensorMap outputs = model.info().inputs.empty() ? model.run({}) : model.predict(data, arguments.feeding);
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
  arguments.data.add_as_optional_to(command, "The inputs, as for train. A model that has none needs none");
  command.add(
      {options::value("out", "FILE", arguments.out, "The .npz file to write, with the outputs by name, or a .csv file")
           .required()});
  command.add(options::for_running(arguments.feeding));
}

}  // namespace burnish::cli
