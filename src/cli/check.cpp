#include <fmt/format.h>

#include <filesystem>

#include "cli/commands.h"
#include "cli/supervisor.h"
#include "cli/test_cases.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

void check_model(const Arguments& arguments) {
  CheckOptions options = arguments.checking;
  Model model = Model::load(arguments.model, arguments.execution);
  if (!arguments.data.empty()) options.data = Dataset::load(arguments.data);
  const CheckedKernels checked = check_kernels(std::move(model), options);
  fmt::print("{}: every kernel agrees with the reference: {} forward, {} backward\n", arguments.model,
             count_text(checked.forward), count_text(checked.backward));
}

}  // namespace

void check(const Arguments& arguments) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(arguments.model, ignored);
  if (is_folder && !arguments.data.empty())
    throw InputError("a folder of test cases has its own data; leave out --data");
  supervise([&] { is_folder ? run_test_cases(arguments.model, arguments.execution) : check_model(arguments); });
}

}  // namespace burnish::cli
