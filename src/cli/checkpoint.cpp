#include "burnish/checkpoint.h"

#include <fmt/format.h>

#include "burnish/detail/front_ends.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct CheckpointArguments {
  std::string path, out;
  bool json = false, to_float32 = false;
};

void list(const CheckpointArguments& arguments) {
  const std::vector<VariableInfo> variables = list_variables(arguments.path);
  if (arguments.json) return print("{}", to_json(variables));
  Rows rows;
  rows.reserve(variables.size());
  for (const VariableInfo& variable : variables)
    rows.push_back({variable.name, type_text(variable.dtype, variable.shape)});
  print("{}: {}\n", arguments.path, count_text(std::ssize(variables), "tensor"));
  print_table(rows, "ll");
}

void export_tensors(const CheckpointArguments& arguments) {
  require_output(arguments.out, {arguments.path}, {".safetensors"});
  TensorMap tensors = load_variables(arguments.path);
  for (auto& [name, tensor] : tensors) {
    const bool is_real = name_of(tensor.dtype()).find("float") != std::string_view::npos;
    if (arguments.to_float32 && is_real) tensor = tensor.astype(DType::Float32);
  }
  save_variables(arguments.out, tensors);
  print("wrote {} with {}\n", arguments.out, count_text(std::ssize(tensors), "tensor"));
}

options::Option source(std::string& path) {
  return options::value("PATH", "PATH", path,
                        "Safetensors, .npz, ONNX, a TensorFlow checkpoint's prefix, or a folder with one of them")
      .required();
}

}  // namespace

void add_checkpoint(const Command& program) {
  const Command parent =
      program.add_command("checkpoint", "List or convert a checkpoint", "list pretrained.safetensors", nullptr);

  const auto [lister, listing] = add_command(
      parent, list, "list", "List a checkpoint's tensors, and verify its checksums", "pretrained.safetensors");
  lister.add({source(listing.path), json_flag(listing.json)});

  const auto [exporter, exporting] =
      add_command(parent, export_tensors, "export", "Write a checkpoint's tensors as safetensors",
                  "model.onnx --out model.safetensors");
  exporter.add({
      source(exporting.path),
      options::value("out", "FILE", exporting.out, "The safetensors file to write").required(),
      options::flag("float32", exporting.to_float32, "Convert other floating-point types to float32"),
  });
}

}  // namespace burnish::cli
