#include "burnish/detail/front_ends.h"
#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct GradArguments {
  ModelArguments model;
  DataArguments data;
  DataOptions feeding{.on_note = print_note};
  std::vector<std::string> wrt;
  std::string out;
};

void grad(const GradArguments& arguments) {
  const Model model = arguments.model.load();
  const Dataset data = arguments.data.load();
  require_output(arguments.out, files_read(model, data), {".npz"});
  const TensorMap gradients = model.gradients(data, arguments.wrt, arguments.feeding);
  save_npz(arguments.out, gradients);
  print_written(arguments.out, gradients);
}

}  // namespace

void add_grad(const Command& program) {
  const auto [command, arguments] =
      add_command(program, grad, "grad", "Compute gradients with respect to inputs or weights",
                  "model.onnx --data test.npz --wrt x --loss cross-entropy --out g.npz");
  arguments.model.add_to(command);
  arguments.data.add_to(command);
  DataOptions& feeding = arguments.feeding;
  command.add({
      options::value("wrt", "NAME,...", arguments.wrt, "Inputs or weights, as `burnish inspect` lists them").required(),
      options::value("out", "FILE", arguments.out, "The .npz file to write, with the gradients by name").required(),
      options::count("batch-size", "N", feeding.batch_size, "Default: the arrays go in whole"),
      options::target(feeding.target),
      options::loss(feeding.loss, "the sum of the first output"),
  });
  command.add(options::own_loss(feeding.loss_at, feeding.loss_model));
}

}  // namespace burnish::cli
