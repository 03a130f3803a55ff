#include "cli/data_arguments.h"

#include "options/table.h"

namespace burnish::cli {

void DataArguments::add_to(const Command& command) {
  command.add(
      {options::value("data", "PATH", path, "A .npz, .npy, IDX, CSV, JSON Lines or .txt file, or a folder of images")
           .required()});
  command.add(options::for_reading(reading));
}

void DataArguments::add_as_optional_to(const Command& command) {
  command.add({options::value("data", "PATH", path, "Default: random inputs of the declared shapes")});
  for (options::Option& option : options::for_reading(reading)) command.add({std::move(option).needing("data")});
}

Dataset DataArguments::load(const std::string& data_path, const std::string& model_path) const {
  DatasetOptions for_model = reading;
  for_model.model = model_path;
  return Dataset::load(data_path, for_model);
}

std::optional<Dataset> DataArguments::load_if_given(const std::string& model_path) const {
  return path.empty() ? std::nullopt : std::optional(load(path, model_path));
}

}  // namespace burnish::cli
