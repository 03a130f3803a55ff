#include "burnish/quantize.h"

#include <nlohmann/json.hpp>

#include "burnish/detail/text.h"
#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct QuantizeArguments {
  ModelArguments model;
  DataArguments data;
  QuantizeOptions options{.on_note = print_note};
  bool json = false;
};

nlohmann::ordered_json figures_as_json(const QuantizeFigures& figures) {
  nlohmann::ordered_json json{{"weight_bytes", figures.weight_bytes}};
  if (figures.seconds) json["seconds"] = *figures.seconds;
  if (figures.score) json["score"] = nlohmann::ordered_json::parse(detail::to_json(*figures.score, false));
  return json;
}

void print_quantized(const QuantizeArguments& arguments, const QuantizeResult& result) {
  const QuantizeFigures &before = result.before, &after = result.after;
  Rows rows{{"", "before", "after"}};
  for (const std::string& name : before.score ? metric_names(*before.score) : std::vector<std::string>())
    rows.push_back(
        {name, metric_text(name, before.score->metrics.at(name)), metric_text(name, after.score->metrics.at(name))});
  if (before.score) rows.push_back({"loss", loss_text(before.score->loss), loss_text(after.score->loss)});
  rows.push_back({"size", bytes_text(before.weight_bytes), bytes_text(after.weight_bytes)});
  const auto milliseconds = [](double seconds) {
    return fmt::format("{:.{}f} ms", 1e3 * seconds, seconds < 1e-3 ? 3 : 1);
  };
  if (before.seconds)
    rows.push_back({"time for a sample", milliseconds(*before.seconds), milliseconds(*after.seconds)});
  print_table(rows, "lrr");
  print("wrote {}; layers: {} in integers, {} with rounded weights, {} left in float\n", arguments.options.out,
        result.integer_layers, result.weight_only_layers, result.float_layers);
  if (result.integer_layers > 0)
    print_note(
        "the times are burnish's, which computes these layers in floats; ONNX Runtime computes them in integers");
}

void quantize_command(const QuantizeArguments& arguments) {
  const Model model = arguments.model.load();
  const std::optional<Dataset> data = arguments.data.load_if_given();
  const QuantizeResult result =
      (data ? quantize(model, *data, arguments.options) : quantize(model, arguments.options)).result;
  if (!arguments.json) return print_quantized(arguments, result);
  print("{}\n", nlohmann::ordered_json{{"before", figures_as_json(result.before)},
                                       {"after", figures_as_json(result.after)},
                                       {"integer_layers", result.integer_layers},
                                       {"weight_only_layers", result.weight_only_layers},
                                       {"float_layers", result.float_layers}}
                    .dump());
}

}  // namespace

void add_quantize(const Command& program) {
  const auto [command, arguments] =
      add_command(program, quantize_command, "quantize", "Round a model to 8 or 4 bits, and score it before and after",
                  "wide.onnx --bits 8 --data test.npz --out small.onnx");
  arguments.model.add_to(command);
  arguments.data.add_as_optional_to(command,
                                    "Samples that calibrate and score the model. Default: only weights are rounded");
  options::Options rows = options::for_quantizing(arguments.options);
  rows.back().is_required = true;
  command.add(rows);
  command.add({json_flag(arguments.json)});
}

}  // namespace burnish::cli
