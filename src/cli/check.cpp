#include <fmt/format.h>

#include <filesystem>

#include "burnish/check.h"
#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/supervisor.h"
#include "cli/terminal.h"
#include "cli/test_cases.h"

namespace burnish::cli {
namespace {

struct CheckArguments {
  ModelArguments model;
  DataArguments data;
  CheckOptions checking{.on_note = print_note};
};

void check_model(const CheckArguments& arguments) {
  CheckOptions options = arguments.checking;
  Model model = arguments.model.load();
  options.data = arguments.data.load_if_given();
  const CheckedKernels checked = check_kernels(std::move(model), options);
  print("{}: every kernel agrees with the reference: {} forward, {} backward\n", arguments.model.path,
        count_text(checked.forward), count_text(checked.backward));
}

void check(const CheckArguments& arguments) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(arguments.model.path, ignored);
  if (is_folder && !arguments.data.path.empty())
    throw InputError("a folder of test cases has its own data; leave out --data");
  if (is_folder && !arguments.model.loading.adapter.empty())
    throw InputError("a folder of test cases has its own models; leave out --adapter");
  supervise([&] {
    is_folder ? run_test_cases(arguments.model.path, arguments.model.loading.execution) : check_model(arguments);
  });
}

}  // namespace

void add_check(const Command& program) {
  const auto [command, arguments] =
      add_command(program, check, "check", "Compare a model's tuned kernels with plain loops, or run ONNX test cases",
                  "model.onnx");
  arguments.model.add_to(command, "An ONNX file, or a folder in ONNX's test-data layout");
  arguments.data.add_as_optional_to(command);
  CheckOptions& checking = arguments.checking;
  command.add({
      options::target(checking.target).needing("data"),
      options::loss(checking.loss),
      options::count("batch-size", "N", checking.batch_size,
                     fmt::format("Samples to use. Default: {}", checking.batch_size)),
  });
}

}  // namespace burnish::cli
