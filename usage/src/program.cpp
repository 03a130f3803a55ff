#include "usage/program.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "outline.h"
#include "spelling.h"

namespace usage {
namespace {

constexpr const char* runs_by_itself = "runs by itself";  // CLI11's group of such a command

Outline::Option outline_of(const CLI::Option& option) {
  Outline::Option outline{.help = option.get_description(),
                          .heading = option.get_group() == "OPTIONS" ? "Options" : option.get_group(),
                          .is_required = option.get_required(),
                          .repeats = option.get_items_expected_max() > 1 ||
                                     option.get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll};
  for (const std::string& name : option.get_snames()) outline.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) outline.names.push_back("--" + name);
  if (option.get_expected_min() > 0) outline.value = option.get_type_name();
  if (outline.value.find('|') != std::string::npos) outline.choices = CLI::detail::split(outline.value, '|');
  if (outline.names.empty()) {
    outline.heading = "Arguments";
    if (outline.choices.empty()) outline.value = option.get_name();
  }
  if (!option.get_default_str().empty()) outline.help += ". Default: " + option.get_default_str();
  return outline;
}

Outline outline_of(const CLI::App& app) {
  Outline outline{app.get_name(), words_for(app), app.get_description(), app.get_footer()};
  outline.runs_by_itself = app.get_group() == runs_by_itself;
  for (const CLI::Option* option : app.get_options()) outline.options.push_back(outline_of(*option));
  std::ranges::rotate(outline.options, outline.options.begin() + 1);  // --help goes last
  for (const CLI::App* inner : app.get_subcommands(nullptr)) outline.commands.push_back(outline_of(*inner));
  return outline;
}

const CLI::App& chosen_in(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : chosen_in(*app.get_subcommands()[0]);
}

Words commands_of(const CLI::App& app) {
  Words names;
  for (const CLI::App* inner : app.get_subcommands(nullptr)) names.push_back(inner->get_name());
  return names;
}

std::string see_help(const CLI::App& command) { return fmt::format("see `{} --help`", words_for(command)); }

std::string advice(const CLI::App& command, const std::string& word, const Words& candidates) {
  const std::string meant = likeliest(word, candidates);
  return meant.empty() ? see_help(command) : fmt::format("did you mean {}?", meant);
}

// CLI11 takes the next word for a value even if it is another option.
void check_values(const CLI::App& command) {
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& value : option->results()) {
      if (option->nonpositional() && value.starts_with("--") && command.get_option_no_throw(value) != nullptr) {
        throw Mistake(fmt::format("{} needs a value, before {}; {}", option->get_name(), value, see_help(command)));
      }
    }
  }
}

void check_leftovers(const CLI::App& command) {
  for (const std::string& word : command.remaining()) {
    if (word == "--") continue;
    const std::string name = word.substr(0, word.find('='));
    if (word.size() > 1 && word.starts_with('-')) {
      throw Mistake(
          fmt::format("`{}` has no option {}; {}", words_for(command), name, advice_on_option(command, name)));
    }
    if (!commands_of(command).empty()) {
      throw Mistake(fmt::format("`{}` has no command '{}'; {}", words_for(command), word,
                                advice(command, word, commands_of(command))));
    }
    throw Mistake(fmt::format("'{}' is one word too many; the form is `{}`, and no option takes two words", word,
                              synopsis(outline_of(command))));
  }
  for (const CLI::App* inner : command.get_subcommands()) check_leftovers(*inner);
}

// These faults lead to the others, so they are told first: a mistyped option also leaves a required one out.
void check_words(const CLI::App& program) {
  check_values(chosen_in(program));
  check_leftovers(program);
}

void check_command(const CLI::App& chosen) {
  if (commands_of(chosen).empty() || chosen.get_group() == runs_by_itself) return;
  throw Mistake(fmt::format("give a command: {}; {}", alternatives(commands_of(chosen)), see_help(chosen)));
}

std::string in_plain_words(const CLI::ParseError& error) {
  std::string message = error.what();
  if (dynamic_cast<const CLI::ArgumentMismatch*>(&error) == nullptr) return message;
  const std::string name = message.substr(0, message.find(':'));
  if (message.ends_with("missing")) return name + " needs a value";
  return message.find("At most") != std::string::npos ? name + " is given more than once" : message;
}

}  // namespace

std::string words_for(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return parent == nullptr ? command.get_name() : words_for(*parent) + " " + command.get_name();
}

std::string advice_on_option(const CLI::App& command, const std::string& word) {
  Words names;
  for (const Outline::Option& option : outline_of(command).options) {
    if (option.names.empty() && CLI::detail::to_lower("--" + option.value) == word) {
      return fmt::format("give {} by itself, as in `{}`", option.value, command.get_footer());
    }
    if (!option.names.empty()) names.push_back(option.names.back());
  }
  if (!commands_of(command).empty() && likeliest(word, names).empty()) {
    return "a command's options go after its name; " + see_help(command);
  }
  return advice(command, word, names);
}

CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& purpose,
                      const std::string& example) {
  CLI::App& command = *parent.require_subcommand(0, 1)->add_subcommand(name, purpose);
  command.get_help_ptr()->description("Print this help");
  return *command.footer(fmt::format("{} {}", words_for(command), example));
}

void make_inner_command_optional(CLI::App& command) { command.group(runs_by_itself); }

void add_completion(CLI::App& program) {
  CLI::App& command = add_command(program, "completion", "Print a script that completes these commands in a shell",
                                  "bash >> ~/.bash_completion");
  CLI::Option* shell = command.add_option("SHELL", CLI::callback_t(), "The shell")->required();
  limit_to(*shell, {"bash", "zsh", "fish"});
  command.final_callback(
      [&program, shell] { fmt::print("{}", completion_for(outline_of(program), shell->results()[0])); });
}

void limit_to(CLI::Option& option, const Words& choices) {
  option.type_name(fmt::format("{}", fmt::join(choices, "|")));
  option.check([name = option.get_name(), choices](const std::string& value) -> std::string {
    if (std::ranges::count(choices, value) > 0) return "";
    const std::string meant = likeliest(value, choices);
    throw Mistake(fmt::format("{} cannot be '{}'; {} takes {}", name, value,
                              meant.empty() ? "it" : fmt::format("did you mean {}? It", meant), alternatives(choices)));
  });
}

bool parse(CLI::App& program, int count, char** words) {
  program.get_help_ptr()->description("Print this help");
  program.parse_complete_callback([&program] {
    check_words(program);
    check_command(chosen_in(program));
  });
  try {
    program.parse(count, words);
    return true;
  } catch (const CLI::CallForHelp&) {
    if (!commands_of(chosen_in(program)).empty()) check_words(program);
    fmt::print("{}", help_for(outline_of(chosen_in(program))));
  } catch (const CLI::CallForVersion& version) {
    fmt::print("{}\n", version.what());
  } catch (const CLI::ParseError& error) {
    check_words(program);
    throw Mistake(fmt::format("{}; {}", in_plain_words(error), see_help(chosen_in(program))));
  }
  return false;
}

}  // namespace usage
