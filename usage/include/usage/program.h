#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

// What burnish and assay add to CLI11. The help and the completion scripts come from the options that were declared.
// A value whose type name is FILE, PATH or FOLDER completes as one, and one whose type name is "a|b" as those words.
namespace usage {

/// Bad usage. The message says how to mend it.
class Mistake : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `example` is what follows the command's name.
CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& purpose,
                      const std::string& example);

/// Lets a command that has commands in it also run without one.
void make_inner_command_optional(CLI::App& command);

/// Adds `completion SHELL`, which prints a script.
void add_completion(CLI::App& program);

/// Makes any other value a Mistake.
void limit_to(CLI::Option& option, const std::vector<std::string>& choices);

/// Reads the words, and runs the chosen command's callback. False if it printed the help or the version instead.
bool parse(CLI::App& program, int count, char** words);

/// "burnish checkpoint list".
std::string words_for(const CLI::App& command);

/// What to say after the news that `word` is no option of the command: one that is like it, or where the help is.
std::string advice_on_option(const CLI::App& command, const std::string& word);

}  // namespace usage
