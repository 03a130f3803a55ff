#include "run/discovery.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "pytest/collection.h"
#include "run/ctest_programs.h"
#include "run/selection.h"
#include "run/workers.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

bool is_executable(const std::string& path) { return !is_folder(path) && access(path.c_str(), X_OK) == 0; }

bool is_for_pytest(const std::string& path, const RunOptions& options) {
  return !options.python.empty() && !is_build_folder(path) && (path.ends_with(".py") || !is_executable(path));
}

Candidate from_program(const std::string& path, const std::string& name) {
  if (path.ends_with(".py") && !is_executable(path)) throw InputError(path + ": give --pytest PYTHON to run it");
  if (!file_exists(path)) throw InputError(path + ": no such program or build folder");
  if (!is_executable(path)) throw InputError(path + ": not executable. To read a result file, use `assay import`.");
  Program program{.target = name, .names = {name}};
  program.command.arguments = {contains(path, "/") ? path : "./" + path};
  return {.program = std::move(program)};
}

void list_cases(Candidate& candidate, const ScratchFolder& scratch, double default_timeout) {
  Program& program = candidate.program;
  constexpr double min_timeout = 5;  // a limit meant for one quick case may not cover listing thousands
  double timeout = program.constraints.timeout.value_or(default_timeout);
  if (timeout > 0) timeout = std::max(timeout, min_timeout);
  if (!program.framework) program.framework = detect_framework(program.command.arguments.front());
  // A wrapper script shows no framework, so each is tried.
  std::vector frameworks{googletest_framework(), catch2_framework(), doctest_framework()};
  if (program.framework) frameworks = {std::static_pointer_cast<NativeFramework>(program.framework)};
  std::optional<Listing> first;
  for (const NativePointer& framework : frameworks) {
    Listing listing = framework->list(program.command, scratch, timeout);
    if (listing.succeeded && !listing.tests.empty()) {
      program.framework = framework;
      program.tests = std::move(listing.tests);
      return;
    }
    if (!first) first = std::move(listing);
    if (first->process.exit.kind != Exit::Kind::Exited) break;
  }
  const Exit& exit = first->process.exit;
  if (exit.kind == Exit::Kind::Interrupted) return;
  const bool may_lack_something = !program.constraints.depends.empty() || !program.constraints.resource_groups.empty();
  if (candidate.as_plain_command && (first->succeeded || may_lack_something)) {
    program = std::move(*candidate.as_plain_command);
    return;
  }
  Transcript transcript;
  transcript.add_text(first->process.output);
  program.unlisted = failure_of(
      exit, transcript,
      first->succeeded ? "lists no GoogleTest, Catch2 or doctest cases" : "cannot list its cases: " + exit.describe());
  program.unlisted->name = program.target;
}

void list_all(std::vector<Candidate>& candidates, const RunOptions& options) {
  const LabelFilter labels(options);
  std::atomic<size_t> next{0};
  run_workers(std::min(options.jobs, static_cast<int>(candidates.size())), [&](int /*worker*/) {
    const ScratchFolder scratch;
    for (size_t i = next++; i < candidates.size() && interrupt_signal() == 0; i = next++) {
      const Program& program = candidates[i].program;
      if (!program.tests.empty() || !labels.admits(program.labels)) continue;
      list_cases(candidates[i], scratch, options.timeout.value_or(default_timeout_seconds));
    }
  });
}

/// The history, the shards and the page all know a case by its target and name, so those are settled here.
void settle_names(std::vector<Program>& programs, const Redactor& redactor) {
  std::map<std::pair<std::string, std::string>, int> occurrences;
  for (Program& program : programs) {
    redactor.redact_name(program.target);
    if (program.unlisted) redactor.redact_name(program.unlisted->name);
    for (Test& test : program.tests) {
      redactor.redact_name(test.name);
      const int count = ++occurrences[{program.target, test.name}];
      if (count > 1) test.name += " #" + std::to_string(count);
    }
  }
}

void note_private_values(Discovery& found, Redactor& redactor) {
  std::set<std::string> files(found.files.begin(), found.files.end());
  for (const Program& program : found.programs) {
    for (const auto& [name, value] : program.command.environment) redactor.add_variable(name, value.value_or(""));
    if (!program.command.arguments.empty()) files.insert(program.command.arguments.front());
  }
  found.files.assign(files.begin(), files.end());
  for (const std::string& file : files) redactor.add_path(file);
}

}  // namespace

Discovery discover(const std::vector<std::string>& inputs, const std::optional<BuildFolder>& preset,
                   const RunOptions& options, Redactor& redactor) {
  Discovery found{.resource_spec_file = options.resource_spec_file};
  std::vector<Candidate> candidates;
  std::vector<size_t> input_of;
  const auto add_folder = [&](const BuildFolder& folder) {
    std::ranges::move(candidates_in(folder, options), std::back_inserter(candidates));
    found.files.push_back(folder.path + "/CTestTestfile.cmake");
    if (const std::string source = folder.source_folder(); !source.empty())
      found.files.push_back(source + "/CMakeLists.txt");
    const std::string own = options.resource_spec_file.empty() ? folder.resource_spec_file() : "";
    if (own.empty()) return;
    if (!found.resource_spec_file.empty() && found.resource_spec_file != own) {
      throw InputError("the build folders name different resource spec files. Choose one with --resource-spec-file.");
    }
    found.resource_spec_file = own;
  };
  std::vector<std::string> pytest_paths;
  const std::vector<std::string> names = distinct_names(inputs);
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (is_for_pytest(inputs[input], options)) {
      pytest_paths.push_back(inputs[input]);
    } else if (is_folder(inputs[input])) {
      add_folder({.path = inputs[input], .configuration = options.configuration});
    } else {
      candidates.push_back(from_program(inputs[input], names[input]));
    }
    input_of.resize(candidates.size(), input);
  }
  if (preset) add_folder(*preset);
  input_of.resize(candidates.size(), inputs.size());
  list_all(candidates, options);
  for (size_t i = 0; i < candidates.size(); ++i) {
    found.programs.push_back(std::move(candidates[i].program));
    found.programs.back().input = input_of[i];
  }
  if (!options.python.empty()) {
    for (Program& module : collect_pytest_modules(pytest_paths, options, found.files)) {
      found.programs.push_back(std::move(module));
      found.programs.back().input = inputs.size() + 1;
    }
  }
  if (!found.resource_spec_file.empty()) found.files.push_back(found.resource_spec_file);
  note_private_values(found, redactor);
  settle_names(found.programs, redactor);
  return found;
}

}  // namespace assay
