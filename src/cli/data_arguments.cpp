#include "cli/data_arguments.h"

namespace burnish::cli {

Option DataArguments::add_to(const Command& command, std::string& target) {
  const Option data = command.add("--data", path, "A .npz, .npy, IDX, CSV or JSON Lines file");
  command.add("--target", target, "The array to predict. Default: y, label, labels or target");
  return data;
}

void DataArguments::add_augmentation_to(const Command&) {}

Dataset DataArguments::load(const std::string& data_path, const std::string&) const { return Dataset::load(data_path); }

}  // namespace burnish::cli
