#include "cli/model_arguments.h"

#include <fmt/ranges.h>

#include "cli/text.h"

namespace burnish::cli {

Option ModelArguments::add_to(const Command& command) {
  const Command where = command.under("EXECUTION");
  where.add("--threads", execution.threads, "Default: every core that the process may use");
  where.add("--device", execution.device, "cpu, cuda or cuda:N").show_default();
  where.add("--precision", precision, "Default: fp32").one_of({"fp32", "bf16"});
  return command.add("MODEL", path, "An ONNX file").required();
}

Model ModelArguments::load() const {
  if (precision == "bf16") print_note("there are no bf16 kernels, so float32 is used");
  return Model::load(path, execution);
}

void add_loss(const Command& command, std::string& loss, std::string_view by_default) {
  command.add("--loss", loss, fmt::format("{}. Default: {}", fmt::join(loss_names(), ", "), by_default));
}

}  // namespace burnish::cli
