#include "cli/data_arguments.h"

#include "burnish/detail/options.h"

namespace burnish::cli {

void DataArguments::add_to(const Command& command) {
  command.add({options::value("data", "PATH", path,
                              "A .npz, .npy, IDX, CSV, JSON Lines, Parquet or .txt file, or a folder of images")
                   .required()});
  command.add(options::for_reading(reading));
}

void DataArguments::add_as_optional_to(const Command& command, const std::string& help) {
  command.add({options::value("data", "PATH", path, help)});
  for (options::Option& option : options::for_reading(reading)) command.add({std::move(option).needing("data")});
}

}  // namespace burnish::cli
