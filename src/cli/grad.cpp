#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/text.h"

namespace burnish::cli {

void grad(const Arguments& arguments) {
  require_output(arguments.out, {arguments.model, arguments.data});
  const Model model = Model::load(arguments.model, arguments.execution);
  const TensorMap gradients = model.gradients(Dataset::load(arguments.data), arguments.wrt, arguments.feeding);
  save_npz(arguments.out, gradients);
  print_written(arguments.out, gradients);
}

}  // namespace burnish::cli
