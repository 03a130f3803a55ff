#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace assay {

struct Command {
  std::vector<std::string> arguments;                             // with none, it fails to start
  std::string directory;                                          // empty: the current one
  std::map<std::string, std::optional<std::string>> environment;  // changes to the inherited one; nothing unsets
  std::vector<int> cpus;                                          // its affinity; empty: the inherited one

  Command with(const std::vector<std::string>& more_arguments) const;

  /// The value that the child would see.
  std::optional<std::string> variable(const std::string& name) const;

  /// As one would type it into a shell.
  std::string to_string() const;

  /// NAME=value entries for the child. Inherited variables that would select, shard or repeat cases are left out.
  std::vector<std::string> full_environment() const;

  bool operator==(const Command&) const = default;
};

/// Sets the variables by which CUDA and HIP choose their devices.
void show_only_device(Command& command, const std::string& device);

/// The processors that this process may run on.
std::vector<int> allowed_cpus();

/// Looks along PATH for a name without a slash.
std::optional<std::string> find_on_path(const std::string& name);

}  // namespace assay
