#include "cli/adaptation_arguments.h"

#include <fmt/format.h>

#include <charconv>
#include <ranges>

#include "cli/model_arguments.h"
#include "cli/outputs.h"

namespace burnish::cli {
namespace {

bool names_an_adapter(const std::string& path) { return path.ends_with(".safetensors"); }

std::vector<double> numbers_in(const std::string& list) {
  std::vector<double> numbers;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view text(part.begin(), part.end());
    const auto [end, error] = std::from_chars(text.begin(), text.end(), numbers.emplace_back());
    if (error != std::errc() || end != text.end()) {
      throw InputError(
          fmt::format("--class-weights: '{}' is not a number; give numbers joined by commas, or 'balanced'", text));
    }
  }
  return numbers;
}

}  // namespace

void AdaptationArguments::add_to(const Command& train, TrainOptions& options) {
  add_own_loss(train, options);
  train.add("--class-weights", class_weights, "One for each class, joined by commas, or 'balanced'");
  const Command command = train.under("WHAT TRAINS");
  command.add("--train-only", options.train_only, "Train only weights that match this pattern; repeats");
  command.add("--freeze", options.freeze, "Do not train weights that match this pattern; repeats");
  command.add_count("--classes", options.classes, "Start the last layer afresh with this many outputs, or add one");
  command.add_count("--lora", options.lora, "Train factors of this rank beside each product and convolution");
  command.add("--save-adapter", adapter_out, "With --lora: a safetensors file to write too, with the factors alone");
  command.add_flag("--tie", options.tie, "Train an embedding and the exporter's copy of it as one");
  command.add("--batch-norm", options.batch_norm, "What becomes of the running statistics")
      .one_of({"frozen", "update"})
      .show_default();
}

void AdaptationArguments::complete(TrainOptions& options, const std::string& out) const {
  options.balance_classes = class_weights == "balanced";
  if (!options.balance_classes) options.class_weights = numbers_in(class_weights);
  if (options.lora == 0 && (names_an_adapter(out) || !adapter_out.empty())) {
    throw InputError(fmt::format("{}: only a run with LoRA has an adapter to write; add --lora RANK",
                                 adapter_out.empty() ? out : adapter_out));
  }
  if (!adapter_out.empty()) require_output(adapter_out, {out});
}

void AdaptationArguments::save(const Model& model, const std::string& out) const {
  if (!adapter_out.empty()) model.save_adapter(adapter_out);
  names_an_adapter(out) ? model.save_adapter(out) : model.save(out);
}

}  // namespace burnish::cli
