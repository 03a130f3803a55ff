#include <fmt/ranges.h>

#include <algorithm>

#include "outline.h"

namespace usage {
namespace {

using Option = Outline::Option;

bool takes_file(const Option& option) { return option.value == "FILE" || option.value == "PATH"; }
bool takes_folder(const Option& option) { return option.value == "FOLDER"; }

// A positional argument is a path unless it has choices.
bool takes_path(const Option& option) { return option.names.empty() ? option.choices.empty() : takes_file(option); }

std::string with_prefix_on(std::string_view letters, std::string_view prefix, const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letters.find(letter) != std::string_view::npos) escaped += prefix;
    escaped += letter;
  }
  return escaped;
}

// For all three shells, so long as the text has no backslash that fish would read.
std::string quoted(const std::string& text) { return "'" + with_prefix_on("'", "'\\'", text) + "'"; }

/// The program and every command in it, each before those that it holds.
std::vector<const Outline*> all_of(const Outline& command) {
  std::vector<const Outline*> all{&command};
  for (const Outline& inner : command.commands) std::ranges::copy(all_of(inner), std::back_inserter(all));
  return all;
}

std::string bash_offer(const Option& option) {
  if (takes_path(option)) return "compopt -o default 2> /dev/null";
  if (takes_folder(option)) return "compopt -o dirnames 2> /dev/null";
  return fmt::format("words='{}'", fmt::join(option.choices, " "));
}

// The first pattern to match "COMMAND,PREVIOUS WORD,THIS WORD" decides.
std::string bash_cases(const Outline& command) {
  std::string cases;
  const auto add = [&](std::string_view pattern, const std::string& offer) {
    cases += fmt::format("    '{}',{}) {} ;;\n", command.words, pattern, offer);
  };
  Option flags{.names = {""}};
  for (const Option& option : command.options) {
    for (const std::string& name : option.names) {
      flags.choices.push_back(name);
      if (!option.value.empty()) add(name + ",*", bash_offer(option));
    }
  }
  add("*,-*", bash_offer(flags));
  Option commands;
  for (const Outline& inner : command.commands) commands.choices.push_back(inner.name);
  const auto positional = std::ranges::find(command.options, Words(), &Option::names);
  add("*", bash_offer(positional != command.options.end() ? *positional : command.commands.empty() ? flags : commands));
  return cases;
}

std::string for_bash(const Outline& program) {
  Words commands;
  std::string cases;
  for (const Outline* command : all_of(program)) {
    commands.push_back(quoted(command->words));
    cases += bash_cases(*command);
  }
  return fmt::format(R"sh(_{0}() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} command={0} word words=
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $word" in {1}) command+=" $word" ;; esac
  done
  # Bash splits --option=value at the sign.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD-2]}}; fi
  case "$command,$previous,$current" in
{2}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -F _{0} {0}
)sh",
                     program.name, fmt::join(commands, "|"), cases);
}

std::string zsh_function(const Outline& command) {
  std::string name = "_" + command.words;
  std::ranges::replace(name, ' ', '_');
  return name;
}

std::string zsh_value(const Option& option) {
  std::string action = option.choices.empty() ? " " : fmt::format("({})", fmt::join(option.choices, " "));
  if (takes_path(option) || takes_folder(option)) action = takes_folder(option) ? "_files -/" : "_files";
  return fmt::format(":{}:{}", with_prefix_on(":", "\\", option.value), action);
}

std::string zsh_body(const Outline& command) {
  Words specs;
  for (const Option& option : command.options) {
    const std::string_view again = option.repeats ? "*" : "";
    if (option.names.empty()) specs.push_back(quoted(fmt::format("{}{}", again, zsh_value(option))));
    for (const std::string& name : option.names) {
      const bool is_flag = option.value.empty();
      specs.push_back(quoted(fmt::format("{}{}{}[{}]{}", again, name, is_flag || !name.starts_with("--") ? "" : "=",
                                         with_prefix_on("[]", "\\", option.help), is_flag ? "" : zsh_value(option))));
    }
  }
  const std::string arguments = fmt::format("_arguments -S \\\n    {}", fmt::join(specs, " \\\n    "));
  if (command.commands.empty()) return "  " + arguments + "\n";
  Words described;
  for (const Outline& inner : command.commands) described.push_back(quoted(inner.name + ":" + inner.purpose));
  return fmt::format(R"sh(  local context state state_descr line
  local -A opt_args
  local -a known=({0})
  {1} \
    ':command: _describe command known' '*::word:->inner' && return
  [[ $state == inner ]] && (( $+functions[{2}_$line[1]] )) && {2}_$line[1]
)sh",
                     fmt::join(described, " "), arguments, zsh_function(command));
}

std::string for_zsh(const Outline& program) {
  std::string script = fmt::format("#compdef {}\n", program.name);
  for (const Outline* command : all_of(program)) {
    script += fmt::format("{}() {{\n{}}}\n", zsh_function(*command), zsh_body(*command));
  }
  // The first is for a file in fpath, and the second for one that is sourced.
  return script +
         fmt::format("if [[ $funcstack[1] == _{0} ]]; then _{0} \"$@\"; else compdef _{0} {0}; fi\n", program.name);
}

std::string fish_offer(const Option& option) {
  std::string offer;
  for (const std::string& name : option.names) {
    offer += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
  }
  if (!option.names.empty() && !option.value.empty()) offer += takes_path(option) ? " -r" : " -x";
  if (takes_path(option)) offer += " -F";
  if (takes_folder(option)) offer += " -a '(__fish_complete_directories)'";
  if (!option.choices.empty()) offer += fmt::format(" -a '{}'", fmt::join(option.choices, " "));
  return offer + " -d " + quoted(option.help);
}

std::string for_fish(const Outline& program) {
  Words commands;
  std::string rules;
  for (const Outline* command : all_of(program)) {
    commands.push_back(quoted(command->words));
    const std::string rule = fmt::format("complete -c {0} -n '__{0}_is \"{1}\"'", program.name, command->words);
    for (const Outline& inner : command->commands) {
      rules += fmt::format("{} -a {} -d {}\n", rule, inner.name, quoted(inner.purpose));
    }
    for (const Option& option : command->options) rules += rule + fish_offer(option) + "\n";
  }
  return fmt::format(R"sh(function __{0}_is
  set -l command {0}
  for word in (commandline -opc)[2..-1]
    contains -- "$command $word" {1}; and set command "$command $word"
  end
  test "$command" = "$argv"
end
complete -c {0} -f
{2})sh",
                     program.name, fmt::join(commands, " "), rules);
}

}  // namespace

std::string completion_for(const Outline& program, const std::string& shell) {
  if (shell == "bash") return for_bash(program);
  return shell == "zsh" ? for_zsh(program) : for_fish(program);
}

}  // namespace usage
