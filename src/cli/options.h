#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// CLI11 takes long to compile, so options.cpp alone includes it.
namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace burnish::cli {

/// An option that has been added to a command.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required() const;
  Option show_default() const;
  Option describe(const std::string& help) const;
  Option one_of(const std::vector<std::string>& choices) const;
  Option needs(Option other) const;
  Option excludes(Option other) const;

  /// For a list, which otherwise takes one value each time the option is given.
  Option split_at_commas() const;

 private:
  CLI::Option* option_;
};

/// The program, or one of its commands. The variables that options fill must outlive it.
class Command {
 public:
  explicit Command(CLI::App* app, std::string group = "OPTIONS") : app_(app), group_(std::move(group)) {}

  /// `action` runs if the command is chosen. It is null for one that only holds other commands.
  Command add_command(const std::string& name, const std::string& purpose, const std::string& example,
                      std::function<void()> action) const;

  /// The same command, with what is added to it listed under this heading in the help.
  Command under(const std::string& heading) const { return Command(app_, heading); }

  /// A name without dashes is a positional argument. options.cpp lists the types.
  template <class Value>
  Option add(const std::string& name, Value& value, const std::string& help) const;

  /// A whole number from 1.
  Option add_count(const std::string& name, int64_t& count, const std::string& help) const;

  Option add_flag(const std::string& name, bool& flag, const std::string& help, bool value_if_given = true) const;

 private:
  CLI::App* app_;
  std::string group_;
};

/// Parses the words for the commands that `declare` adds, and runs the chosen one. Bad usage is an InputError.
void execute(int count, char** words, const std::function<void(Command)>& declare);

}  // namespace burnish::cli
