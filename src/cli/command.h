#pragma once

#include <functional>
#include <string>

#include "burnish/detail/option.h"

// CLI11 takes long to compile, so command.cpp alone includes it.
namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace burnish::cli {

namespace options = detail::options;

/// The program, or one of its commands. The variables that options fill must outlive it.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(&app) {}

  /// `action` runs if the command is chosen. It is null for one that only holds other commands.
  Command add_command(const std::string& name, const std::string& purpose, const std::string& example,
                      std::function<void()> action) const;

  /// An option comes after any that it needs or excludes.
  void add(const options::Options& options) const;

 private:
  CLI::App* app_;
};

/// Parses the words for the commands that `declare` adds, and runs the chosen one. Bad usage is an InputError.
void execute(int count, char** words, const std::function<void(Command)>& declare);

}  // namespace burnish::cli
