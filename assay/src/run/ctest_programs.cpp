#include "run/ctest_programs.h"

#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

std::optional<std::string> gtest_filter_of(const Command& command) {
  for (std::string_view argument : command.arguments) {
    if (take_prefix(argument, "--gtest_filter=")) return std::string(argument);
  }
  return std::nullopt;
}

/// Properties that concern a process as a whole cannot be applied to each of its cases.
bool must_run_whole(const CTestTest& test) {
  VerdictRules rules = test.rules;
  std::erase_if(rules.skip_expressions, [](const std::string& pattern) { return contains(pattern, "  SKIPPED "); });
  const auto runs_no_case = [](const std::string& word) { return word == "--gtest_list_tests" || word == "--help"; };
  return rules != VerdictRules{} || test.command.arguments.empty() || !test.constraints.sets_up.empty() ||
         !test.constraints.cleans_up.empty() || !test.artifacts.files.empty() ||
         !test.artifacts.files_on_failure.empty() || test.command.environment.contains("GTEST_TOTAL_SHARDS") ||
         std::ranges::any_of(test.command.arguments, runs_no_case);
}

/// Whether typing the command would not reproduce the test, or would show a value or a path that is private.
bool depends_on_setting(const CTestTest& test) {
  const auto is_projects = [](const auto& variable) {
    return !variable.first.starts_with("CTEST_") && variable.first != "CMAKE_CONFIG_TYPE";
  };
  const std::vector<std::string>& words = test.command.arguments;
  return words.empty() || std::ranges::any_of(test.command.environment, is_projects) ||
         std::any_of(words.begin() + 1, words.end(), [](const std::string& word) { return contains(word, "/"); }) ||
         !test.constraints.requires_fixtures.empty() || !test.constraints.resource_groups.empty();
}

class FolderReader {
 public:
  FolderReader(const BuildFolder& folder, const RunOptions& options);

  void add(const CTestTest& test);
  std::vector<Candidate> take() { return std::move(candidates_); }

 private:
  Program program_of(const CTestTest& test, std::string target, FrameworkPointer framework) const;
  Program plain_command(const CTestTest& test) const;
  void add_discovered_case(const CTestTest& test, const std::string& name);

  const BuildFolder& folder_;
  std::string folder_name_ = file_name(resolve_path(folder_.path));
  std::optional<double> default_timeout_;
  std::vector<std::string> rerun_arguments_;
  std::map<std::string, FrameworkPointer> detected_;
  std::vector<Candidate> candidates_;
};

FolderReader::FolderReader(const BuildFolder& folder, const RunOptions& options)
    : folder_(folder), default_timeout_(options.timeout ? options.timeout : folder.default_timeout()) {
  if (folder.preset.empty()) rerun_arguments_.push_back(folder.path);
  for (const auto& [option, value] : {std::pair{"--preset", folder.preset},
                                      {"--config", options.configuration},
                                      {"--resource-spec-file", options.resource_spec_file}}) {
    if (!value.empty()) rerun_arguments_.insert(rerun_arguments_.end(), {option, value});
  }
}

Program FolderReader::program_of(const CTestTest& test, std::string target, FrameworkPointer framework) const {
  Program program{.target = std::move(target),
                  .command = test.command,
                  .framework = std::move(framework),
                  .names = {test.name},
                  .labels = test.labels,
                  .constraints = test.constraints,
                  .artifacts = test.artifacts};
  if (!program.constraints.timeout) program.constraints.timeout = default_timeout_;
  if (depends_on_setting(test)) program.rerun_arguments = rerun_arguments_;
  return program;
}

Program FolderReader::plain_command(const CTestTest& test) const {
  FindCommand find_later;
  // An earlier test may build the program, and ctest names none that does not exist yet.
  if (test.command.arguments.empty() && !test.constraints.depends.empty()) {
    find_later = [folder = folder_, name = test.name] {
      for (const CTestTest& listed : folder.tests()) {
        if (listed.name == name) return listed.command.arguments;
      }
      return std::vector<std::string>();
    };
  }
  try {
    Program program = program_of(test, folder_name_, plain_command_framework(test.rules, find_later));
    program.tests = {{.name = test.name, .location = test.location, .disabled = test.disabled}};
    return program;
  } catch (const InputError& error) {
    throw InputError(folder_.path + ": test " + test.name + ": " + error.what());
  }
}

/// gtest_discover_tests registers a test per case. They become one program again, so that they can share a process.
void FolderReader::add_discovered_case(const CTestTest& test, const std::string& name) {
  Program program = program_of(test, file_name(test.command.arguments.front()), googletest_framework());
  std::erase(program.command.arguments, "--gtest_filter=" + name);
  program.tests = {{.name = name, .selector = name, .location = test.location, .disabled = test.disabled}};
  Program* last = candidates_.empty() ? nullptr : &candidates_.back().program;
  if (last != nullptr && last->framework == program.framework && last->command == program.command &&
      last->constraints == program.constraints && last->labels == program.labels &&
      last->artifacts == program.artifacts && !last->tests.empty() && last->tests.back().selector != name) {
    last->tests.push_back(program.tests.front());
    last->names.push_back(test.name);
  } else {
    candidates_.push_back({.program = std::move(program)});
  }
}

void FolderReader::add(const CTestTest& test) {
  const auto filter = gtest_filter_of(test.command);
  FrameworkPointer framework;
  if (!must_run_whole(test)) {
    const auto [entry, is_new] = detected_.try_emplace(test.command.arguments.front());
    if (is_new) entry->second = detect_framework(entry->first);
    framework = entry->second;
  }
  const bool is_gtest = framework == googletest_framework();
  // A program may need its fixture or its resources even to list its cases.
  const bool lists_unaided = test.constraints.depends.empty() && test.constraints.resource_groups.empty();
  if (is_gtest && filter && !filter->empty() && filter->find_first_of("*?:-") == std::string::npos) {
    add_discovered_case(test, *filter);
  } else if (is_gtest && filter && !test.disabled && lists_unaided) {
    candidates_.push_back({.program = program_of(test, test.name, framework)});
  } else if (framework && !test.disabled && (is_gtest || test.command.arguments.size() == 1)) {
    // Arguments to Catch2 and doctest select cases, and would mix with ours.
    candidates_.push_back({program_of(test, test.name, framework), plain_command(test)});
  } else {
    candidates_.push_back({.program = plain_command(test)});
  }
}

}  // namespace

std::vector<Candidate> candidates_in(const BuildFolder& folder, const RunOptions& options) {
  FolderReader reader(folder, options);
  for (const CTestTest& test : folder.tests()) reader.add(test);
  return reader.take();
}

}  // namespace assay
