#include "cli/command.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <set>

#include "burnish/error.h"
#include "burnish/version.h"
#include "usage/program.h"

namespace burnish::cli {
namespace {

CLI::Option* option_for(CLI::App& command, const std::string& key) {
  std::string name = key;
  std::ranges::replace(name, '_', '-');
  if (name == "config" || name == "help") return nullptr;
  if (CLI::Option* named = command.get_option_no_throw("--" + name)) return named;
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return command.get_option_no_throw(name);
}

[[noreturn]] void refuse(const options::Given& entry, const std::string& fault) {
  throw InputError(fmt::format("{}: '{}' {}", entry.place, entry.name, fault));
}

void set_option(CLI::Option& option, const options::Given& entry) {
  const auto is_set = [](const CLI::Option* other) { return other->count() > 0; };
  if (is_set(&option)) refuse(entry, "is set twice; remove one");
  for (const CLI::Option* other : option.get_excludes()) {
    if (is_set(other)) refuse(entry, fmt::format("cannot go with {}; remove one", other->get_single_name()));
  }
  try {
    option.add_result(entry.values);
    option.run_callback();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", entry.place, error.what()));
  } catch (const usage::Mistake& error) {
    throw InputError(fmt::format("{}: {}", entry.place, error.what()));
  } catch (const std::exception& error) {
    refuse(entry, fmt::format("cannot be {} ({}); correct it", fmt::join(entry.values, ", "), error.what()));
  }
}

// It runs once the command line has been read, and before what is required is checked.
void apply_config(CLI::App& command, const std::string& path) {
  std::set<const CLI::Option*> decided;  // by the command line
  for (const CLI::Option* option : command.parse_order()) {
    decided.insert(option);
    for (const CLI::Option* other : option->get_excludes()) decided.insert(other);
  }
  for (const options::Given& entry : options::read_config(path)) {
    const CLI::App* owner =
        entry.section.empty() ? &command : command.get_parent()->get_subcommand_no_throw(entry.section);
    if (owner == nullptr)
      refuse(entry, fmt::format("is under [{}], which is not a command; correct that", entry.section));
    if (owner != &command) continue;
    CLI::Option* option = option_for(command, entry.name);
    if (option == nullptr) refuse(entry, "is not an option here; " + usage::advice_on_option(command, entry.name));
    if (!decided.contains(option)) set_option(*option, entry);
  }
}

void add_config(CLI::App& command) {
  command
      .add_option_function<std::string>(
          "--config", [&command](const std::string& path) { apply_config(command, path); },
          "A TOML file of options, such as: batch-size = 64")
      ->type_name("FILE")
      ->callback_priority(CLI::CallbackPriority::First);
}

void add_option(CLI::App& command, const options::Option& option) {
  const std::string name = std::isupper(option.name[0]) != 0 ? option.name : "--" + option.name;
  const CLI::callback_t set = [option, name](const CLI::results_t& values) {
    for (const std::string& value : values) option.set(name, value);
    return true;
  };
  CLI::Option* added = option.value_name.empty()
                           ? command.add_flag_callback(
                                 name, [option, name] { option.set(name, "true"); }, option.help)
                           : command.add_option(name, set, option.help)->type_name(option.value_name);
  added->required(option.is_required);
  if (option.repeats) added->take_all();
  if (option.repeats && !option.choices.empty()) added->delimiter(',');
  if (!option.choices.empty()) usage::limit_to(*added, option.choices);
  if (!option.heading.empty()) added->group(option.heading);
  if (!option.needs.empty()) added->needs("--" + option.needs);
  if (!option.excludes.empty()) added->excludes("--" + option.excludes);
}

std::string version_text() {
  return fmt::format("burnish {}\nback ends: {}\ninstruction set: {}", version(), fmt::join(backends(), ", "),
                     instruction_set());
}

}  // namespace

Command Command::add_command(const std::string& name, const std::string& purpose, const std::string& example,
                             std::function<void()> action) const {
  CLI::App& command = usage::add_command(*app_, name, purpose, example);
  if (action) add_config(*command.final_callback(std::move(action)));
  return Command(command);
}

void Command::add(const options::Options& options) const {
  for (const options::Option& option : options) add_option(*app_, option);
}

void execute(int count, char** words, const std::function<void(Command)>& declare) {
  CLI::App program("Runs, differentiates and trains ONNX models", "burnish");
  program.footer("burnish train model.onnx --data data.npz --out tuned.onnx");
  program.set_version_flag("--version", version_text,
                           "Print the version, the back ends and the instruction set in use");
  declare(Command(program));
  usage::add_completion(program);
  try {
    usage::parse(program, count, words);
  } catch (const usage::Mistake& mistake) {
    throw InputError(mistake.what());
  }
}

}  // namespace burnish::cli
