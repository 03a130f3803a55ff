#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/outputs.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

struct Arguments {
  ModelArguments model;
  DataArguments data;
  DataOptions feeding{.on_note = print_note};
  std::vector<std::string> wrt;
  std::string out;
};

void grad(const Arguments& arguments) {
  require_output(arguments.out, {arguments.model.path, arguments.data.path});
  const Model model = arguments.model.load();
  const TensorMap gradients =
      model.gradients(arguments.data.load(arguments.data.path, arguments.model.path), arguments.wrt, arguments.feeding);
  save_npz(arguments.out, gradients);
  print_written(arguments.out, gradients);
}

}  // namespace

void add_grad(const Command& program) {
  const auto [command, arguments] =
      add_command(program, grad, "grad", "Compute gradients with respect to inputs or weights",
                  "model.onnx --data batch.npz --wrt x,fc.weight --loss mse --out gradients.npz");
  arguments.model.add_to(command);
  arguments.data.add_to(command, arguments.feeding.target).required();
  command.add("--wrt", arguments.wrt, "Names of inputs or weights, joined by commas").split_at_commas().required();
  command.add("--out", arguments.out, "The .npz file to write, with the gradients by name").required();
  add_loss(command, arguments.feeding.loss, "the sum of the first output");
  add_own_loss(command, arguments.feeding);
  command.add_count("--batch-size", arguments.feeding.batch_size, "Default: the arrays go in whole");
}

}  // namespace burnish::cli
