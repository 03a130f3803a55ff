#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "outline.h"
#include "spelling.h"

namespace usage {
namespace {

constexpr size_t kIndent = 30;
constexpr size_t kWidth = 100;

std::string row(const std::string& label, const std::string& meaning) {
  std::string done;
  std::string line = fmt::format("  {:<{}}", label + " ", kIndent - 3);
  if (line.size() >= kIndent) done = "  " + label + "\n";
  if (!done.empty()) line.assign(kIndent - 1, ' ');
  std::istringstream words(meaning);
  for (std::string word; words >> word; line += " " + word) {
    if (line.size() + 1 + word.size() <= kWidth) continue;
    done += line + "\n";
    line.assign(kIndent - 1, ' ');
  }
  return done + line + "\n";
}

bool lists_choices_apart(const Outline::Option& option) { return option.value.size() > 40 && !option.choices.empty(); }

std::string label_of(const Outline::Option& option) {
  const std::string value = lists_choices_apart(option) ? "NAME" : option.value;
  if (option.names.empty()) return value + (option.repeats ? "..." : "");
  return fmt::format("{}{}{}", fmt::join(option.names, ", "), value.empty() ? "" : " ", value);
}

std::string meaning_of(const Outline::Option& option) {
  return lists_choices_apart(option) ? fmt::format("{}. {}", alternatives(option.choices), option.help) : option.help;
}

std::string sections(std::vector<Outline::Option> options) {
  std::ranges::stable_partition(options, &Outline::Option::is_required);
  std::ranges::stable_partition(options, [](const Outline::Option& option) { return option.names.empty(); });
  Words headings;
  std::string text;
  for (const Outline::Option& first : options) {
    if (std::ranges::count(headings, first.heading) > 0) continue;
    text += fmt::format("\n{}:\n", headings.emplace_back(first.heading));
    for (const Outline::Option& option : options) {
      if (option.heading == first.heading) text += row(label_of(option), meaning_of(option));
    }
  }
  return text;
}

}  // namespace

std::string synopsis(const Outline& command) {
  if (command.runs_by_itself) return command.words + " [COMMAND] [OPTIONS]";
  if (!command.commands.empty()) return command.words + " COMMAND ...";
  std::string line = command.words;
  for (const bool is_positional : {true, false}) {
    for (const Outline::Option& option : command.options) {
      if (option.is_required && option.names.empty() == is_positional) line += " " + label_of(option);
    }
  }
  return line + " [OPTIONS]";
}

std::string help_for(const Outline& command) {
  std::string text =
      fmt::format("{}\n\nUsage:   {}\nExample: {}\n", command.purpose, synopsis(command), command.example);
  if (command.commands.empty()) return text + sections(command.options);
  text += "\nCommands:\n";
  for (const Outline& inner : command.commands) text += row(inner.name, inner.purpose);
  return text + sections(command.options) +
         fmt::format("\n`{} COMMAND --help` has a command's options and an example.\n", command.words);
}

}  // namespace usage
