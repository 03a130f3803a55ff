#include "run/reproduction.h"

#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

/// The path as one would type it in `folder`. A pytest node id keeps what follows its file.
std::string typed_path(const std::string& word, const std::string& folder) {
  if (!word.starts_with('/')) return word;
  const std::string path = word.substr(0, word.find("::"));
  const std::string home = environment_value("HOME");
  const auto is_outside_home = [&](const std::string& other) { return relative_path(other, home).starts_with(".."); };
  const bool from_home = home.size() > 1 && is_outside_home(folder) && !is_outside_home(path);
  return (from_home ? "~/" + relative_path(path, home) : relative_path(path, folder)) + word.substr(path.size());
}

std::string typed_program(const std::string& path, const std::string& folder) {
  if (find_on_path(file_name(path)) == path) return file_name(path);
  const std::string typed = typed_path(path, folder);
  return path.starts_with('/') && !contains(typed, "/") ? "./" + typed : typed;
}

}  // namespace

std::string reproduction_command(const Program& program, const std::vector<const Test*>& tests,
                                 const std::string& device) {
  Command command;
  if (program.rerun_arguments.empty()) {
    command = program.framework->command_for(program.command, tests);
    command.environment.clear();
    const std::string folder = command.directory.empty() ? "." : command.directory;
    command.arguments.front() = typed_program(command.arguments.front(), folder);
    if (program.framework->selects_by_path()) {
      for (std::string& word : command.arguments) word = typed_path(word, folder);
    }
    command.directory = is_same_file(folder, ".") ? "" : typed_path(folder, ".");
  } else {
    command.arguments = {"assay", "run"};
    for (const std::string& word : program.rerun_arguments) command.arguments.push_back(typed_path(word, "."));
    for (const Test* test : tests) command = command.with({"--filter", test->name});
    if (tests.size() > 1) command = command.with({"--batch", "--jobs", "1", "--no-history"});
  }
  if (!device.empty()) show_only_device(command, device);
  return command.to_string();
}

}  // namespace assay
