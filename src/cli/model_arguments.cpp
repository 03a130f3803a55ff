#include "cli/model_arguments.h"

#include <fmt/ranges.h>

#include "cli/text.h"

namespace burnish::cli {

Option ModelArguments::add_to(const Command& command) {
  const Command where = command.under("EXECUTION");
  where.add("--threads", execution.threads, "Default: every core that the process may use");
  where.add("--device", execution.device, "cpu, cuda or cuda:N").show_default();
  where.add("--precision", execution.precision, "Default: fp32").one_of({"fp32", "tf32", "bf16"});
  command.add("--adapter", adapter, "A LoRA adapter to apply to the model first");
  return command.add("MODEL", path, "An ONNX file").required();
}

Model ModelArguments::load() const {
  if (execution.device == "cpu" && execution.precision != "fp32") {
    print_note(fmt::format("there are no {} kernels for the CPU, so float32 is used", execution.precision));
  }
  Model model = Model::load(path, execution);
  if (!adapter.empty()) model.load_adapter(adapter);
  return model;
}

void add_loss(const Command& command, std::string& loss, std::string_view by_default) {
  command.add("--loss", loss, fmt::format("{}. Default: {}", fmt::join(loss_names(), ", "), by_default));
}

}  // namespace burnish::cli
