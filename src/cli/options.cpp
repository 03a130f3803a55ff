#include "cli/options.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <optional>
#include <set>
#include <sstream>

#include "burnish/error.h"
#include "burnish/version.h"
#include "cli/config_file.h"

namespace burnish::cli {
namespace {

// "burnish checkpoint list".
std::string words_for(const CLI::App& app) {
  return app.get_parent() == nullptr ? app.get_name() : words_for(*app.get_parent()) + " " + app.get_name();
}

const CLI::App& chosen_in(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : chosen_in(*app.get_subcommands()[0]);
}

CLI::Option* option_for(CLI::App& command, const std::string& key) {
  std::string name = key;
  std::ranges::replace(name, '_', '-');
  if (name == "config" || name == "help") return nullptr;
  if (CLI::Option* named = command.get_option_no_throw("--" + name)) return named;
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return command.get_option_no_throw(name);
}

std::vector<std::string> values_of(const ConfigEntry& entry) {
  std::istringstream line("key = " + entry.value);
  return CLI::ConfigTOML().from_config(line).at(0).inputs;
}

void set_option(CLI::Option& option, const ConfigEntry& entry) {
  const auto is_set = [](const CLI::Option* other) { return other->count() > 0; };
  if (is_set(&option)) entry.refuse("is set twice; remove one");
  for (const CLI::Option* other : option.get_excludes()) {
    if (is_set(other)) entry.refuse(fmt::format("cannot go with {}; remove one", other->get_single_name()));
  }
  try {
    option.add_result(values_of(entry));
    option.run_callback();
  } catch (const std::exception& error) {
    entry.refuse(fmt::format("cannot be {} ({}); correct it", entry.value, error.what()));
  }
}

// It runs once the command line has been read, and before what is required is checked.
void apply_config(CLI::App& command, const std::string& path) {
  std::set<const CLI::Option*> decided;  // by the command line
  for (const CLI::Option* option : command.parse_order()) {
    decided.insert(option);
    for (const CLI::Option* other : option->get_excludes()) decided.insert(other);
  }
  for (const ConfigEntry& entry : read_config(path)) {
    const CLI::App* owner =
        entry.section.empty() ? &command : command.get_parent()->get_subcommand_no_throw(entry.section);
    if (owner == nullptr)
      entry.refuse(fmt::format("is under [{}], which is not a command; correct that", entry.section));
    if (owner != &command) continue;
    CLI::Option* option = option_for(command, entry.key);
    if (option == nullptr) entry.refuse(fmt::format("is not an option here; see `{} --help`", words_for(command)));
    if (!decided.contains(option)) set_option(*option, entry);
  }
}

}  // namespace

Option Option::required() const { return Option(option_->required()); }
Option Option::show_default() const { return Option(option_->capture_default_str()); }
Option Option::describe(const std::string& help) const { return Option(option_->description(help)); }
Option Option::needs(Option other) const { return Option(option_->needs(other.option_)); }
Option Option::excludes(Option other) const { return Option(option_->excludes(other.option_)); }
Option Option::split_at_commas() const { return Option(option_->delimiter(',')); }

Option Option::one_of(const std::vector<std::string>& choices) const {
  return Option(option_->check(CLI::IsMember(choices)));
}

Command Command::add_command(const std::string& name, const std::string& purpose, const std::string& example,
                             std::function<void()> action) const {
  CLI::App* app = app_->add_subcommand(name, purpose);
  app->footer(fmt::format("Example: {} {}", words_for(*app), example));
  if (action) {
    app->final_callback(std::move(action));
    app->add_option_function<std::string>(
           "--config", [app](const std::string& path) { apply_config(*app, path); },
           "A TOML file of options, such as: batch-size = 64")
        ->callback_priority(CLI::CallbackPriority::First);
  } else {
    app->require_subcommand(1);
  }
  return Command(app);
}

template <class Value>
Option Command::add(const std::string& name, Value& value, const std::string& help) const {
  return Option(app_->add_option(name, value, help)->group(group_)->allow_extra_args(false));
}

template Option Command::add(const std::string&, std::string&, const std::string&) const;
template Option Command::add(const std::string&, int&, const std::string&) const;
template Option Command::add(const std::string&, int64_t&, const std::string&) const;
template Option Command::add(const std::string&, uint64_t&, const std::string&) const;
template Option Command::add(const std::string&, double&, const std::string&) const;
template Option Command::add(const std::string&, std::optional<int64_t>&, const std::string&) const;
template Option Command::add(const std::string&, std::optional<double>&, const std::string&) const;
template Option Command::add(const std::string&, std::vector<std::string>&, const std::string&) const;
template Option Command::add(const std::string&, std::vector<int64_t>&, const std::string&) const;
template Option Command::add(const std::string&, std::vector<double>&, const std::string&) const;

Option Command::add_count(const std::string& name, int64_t& count, const std::string& help) const {
  const CLI::Validator from_one = CLI::Range(int64_t{1}, int64_t{1} << 31).description("");
  return Option(app_->add_option(name, count, help)->group(group_)->check(from_one));
}

Option Command::add_flag(const std::string& name, bool& flag, const std::string& help, bool value_if_given) const {
  const auto set = [&flag, value_if_given] { flag = value_if_given; };
  return Option(app_->add_flag_callback(name, set, help)->group(group_));
}

void execute(int count, char** words, const std::function<void(Command)>& declare) {
  CLI::App app("Runs, differentiates and trains ONNX models.", "burnish");
  app.set_version_flag("--version", fmt::format("burnish {}", version()));
  app.require_subcommand(0, 1);
  declare(Command(&app));
  try {
    app.parse(count, words);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see `{} --help`", error.what(), words_for(chosen_in(app))));
  }
  if (app.get_subcommands().empty())
    throw InputError("give a command, such as inspect, run or train; see `burnish --help`");
}

}  // namespace burnish::cli
