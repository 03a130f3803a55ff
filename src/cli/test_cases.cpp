#include "cli/test_cases.h"

#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <set>

#include "burnish/check.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

namespace fs = std::filesystem;
using Number = std::complex<double>;

// The tolerances of ONNX's own test runner.
constexpr double kAbsolute = 1e-7;
constexpr double kRelative = 1e-3;
constexpr double kRelativeForBFloat16 = 0x1p-6;

// A float32 sum that cancels keeps the rounding error of its terms, for which the largest output stands.
constexpr double kOfLargest = 1e-6;

bool allows_rounding(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Complex128; }

bool is_close(Number actual, Number expected, DType dtype, double largest) {
  if (actual == expected || (std::isnan(std::abs(actual)) && std::isnan(std::abs(expected)))) return true;
  if (!allows_rounding(dtype) || !std::isfinite(std::abs(expected))) return false;
  const double relative = dtype == DType::BFloat16 ? kRelativeForBFloat16 : kRelative;
  return std::abs(actual - expected) <= kAbsolute + relative * std::abs(expected) + kOfLargest * largest;
}

void require_match(const std::string& name, const Tensor& actual, const Tensor& expected) {
  const DType dtype = expected.dtype();
  if (actual.dtype() != dtype || actual.shape() != expected.shape()) {
    throw Error(fmt::format("the output '{}' is {}, not {}", name, type_text(actual.dtype(), actual.shape()),
                            type_text(dtype, expected.shape())));
  }
  const auto require_all = [&](const auto& got, const auto& wanted, const auto& agree) {
    const auto [wrong, right] = std::ranges::mismatch(got, wanted, agree);
    if (wrong == got.end()) return;
    throw Error(fmt::format("element {} of the output '{}' is {}, not {}", wrong - got.begin(), name, std::real(*wrong),
                            std::real(*right)));
  };
  // A double does not tell all of these apart.
  if (dtype == DType::Int64 || dtype == DType::UInt64) {
    return require_all(actual.to_vector<int64_t>(), expected.to_vector<int64_t>(), std::equal_to());
  }
  const std::vector<Number> wanted = expected.to_vector<Number>();
  double largest = 0;
  for (const Number& number : wanted) {
    if (std::isfinite(std::abs(number))) largest = std::max(largest, std::abs(number));
  }
  require_all(actual.to_vector<Number>(), wanted, [&](Number a, Number b) { return is_close(a, b, dtype, largest); });
}

void run_case(const fs::path& data_set, const ExecutionOptions& execution) {
  const Model model = Model::load((data_set.parent_path() / "model.onnx").string(), execution);
  const auto read = [&](std::string_view kind, size_t position) {
    return load_onnx_tensor((data_set / fmt::format("{}_{}.pb", kind, position)).string());
  };
  TensorMap inputs;
  for (const ModelInfo::Port& port : model.info().inputs) inputs.emplace(port.name, read("input", inputs.size()));
  const TensorMap outputs = model.run(inputs);
  for (size_t i = 0; i < model.info().outputs.size(); ++i) {
    const std::string& name = model.info().outputs[i].name;
    require_match(name, outputs.at(name), read("output", i));
  }
}

std::set<fs::path> data_sets_under(const fs::path& folder) {
  std::set<fs::path> found;
  for (const auto& entry : fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with("test_data_set_")) found.insert(entry);
  }
  return found;
}

}  // namespace

void run_test_cases(const std::string& folder, const ExecutionOptions& execution) {
  const std::set<fs::path> data_sets = data_sets_under(folder);
  if (data_sets.empty()) {
    throw InputError(folder +
                     ": no test cases are under it; a case is a model.onnx beside test_data_set_0/input_0.pb "
                     "and output_0.pb");
  }
  int64_t failed = 0;
  for (const fs::path& data_set : data_sets) {
    const std::string name = data_set.lexically_relative(folder).string();
    try {
      run_case(data_set, execution);
      print("ok      {}\n", name);
    } catch (const Error& error) {
      print("FAILED  {}: {}\n", name, error.what());
      ++failed;
    }
    std::fflush(stdout);
  }
  print("{} of {} passed\n", count_text(std::ssize(data_sets) - failed), count_text(std::ssize(data_sets), "case"));
  if (failed > 0) throw Error(count_text(failed, "case") + " failed");
}

}  // namespace burnish::cli
