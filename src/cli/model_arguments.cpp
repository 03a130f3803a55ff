#include "cli/model_arguments.h"

#include <algorithm>

#include "cli/download_bar.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

#ifdef __aarch64__
constexpr const char* kWhyNoBf16 = "bf16 would be slower on this processor, which has no BF16 instructions";
#else
constexpr const char* kWhyNoBf16 = "bf16 would be slower on this processor, which has neither AMX nor AVX-512 BF16";
#endif

void note_precision_on_cpu(const std::string& precision) {
  if (is_precision_used({.precision = precision})) return;
  print_note(precision == "bf16" ? std::string(kWhyNoBf16) + ", so float32 is used"
                                 : "only GPUs have " + precision + ", so float32 is used on the CPU");
}

}  // namespace

void ModelArguments::add_to(const Command& command, const std::string& help) {
  command.add({options::value("MODEL", "FILE", path, help).required()});
  command.add(options::for_loading(loading));
}

Model ModelArguments::load(const options::Words& devices) const {
  const auto is_cpu = [](const std::string& device) { return device.starts_with("cpu"); };
  Model model = Model::load(fetch_with_progress(path), loading.execution);
  if (devices.empty() ? is_cpu(loading.execution.device) : std::ranges::any_of(devices, is_cpu)) {
    note_precision_on_cpu(loading.execution.precision);
  }
  if (!loading.adapter.empty()) model.load_adapter(loading.adapter, print_note);
  return model;
}

}  // namespace burnish::cli
