#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/text.h"

namespace burnish::cli {

void run(const Arguments& arguments) {
  require_output(arguments.out, {arguments.model, arguments.data});
  const Model model = Model::load(arguments.model, arguments.execution);
  const TensorMap outputs = model.predict(Dataset::load(arguments.data), arguments.feeding);
  save_npz(arguments.out, outputs);
  print_written(arguments.out, outputs);
}

}  // namespace burnish::cli
