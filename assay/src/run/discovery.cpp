#include "run/discovery.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>

#include "run/ctest_folder.h"
#include "run/workers.h"
#include "support/error.h"
#include "support/text.h"

namespace assay {
namespace fs = std::filesystem;
namespace {

/// A program whose cases may still have to be listed.
struct Candidate {
  Program program;
  std::optional<Program> as_plain_command;  // for a CTest test that turns out to list nothing
};

Candidate from_program(const std::string& path, const std::vector<std::string>& inputs) {
  if (!fs::exists(path)) throw InputError(path + ": no such program or build folder");
  if (!fs::is_regular_file(path) || access(path.c_str(), X_OK) != 0) {
    throw InputError(path + ": not executable. To read a result file, use `assay import`.");
  }
  const std::string name = file_name(path);
  Program program{.target = std::ranges::count(inputs, name, file_name) > 1 ? path : name};
  program.command.arguments = {contains(path, "/") ? path : "./" + path};
  program.names = {program.target};
  return {.program = std::move(program)};
}

std::optional<std::string> gtest_filter_of(const Command& command) {
  for (std::string_view argument : command.arguments) {
    if (take_prefix(argument, "--gtest_filter=")) return std::string(argument);
  }
  return std::nullopt;
}

/// Properties that judge a process as a whole cannot be applied to each of its cases.
bool must_run_whole(const CTestTest& test) {
  VerdictRules rules = test.rules;
  std::erase_if(rules.skip_expressions, [](const std::string& pattern) { return contains(pattern, "  SKIPPED "); });
  return rules != VerdictRules{} || test.command.arguments.empty() || !test.constraints.sets_up.empty() ||
         !test.constraints.cleans_up.empty();
}

Program program_of(const CTestTest& test, std::string target, FrameworkPointer framework) {
  return {.target = std::move(target),
          .command = test.command,
          .framework = std::move(framework),
          .names = {test.name},
          .constraints = test.constraints};
}

Program plain_command(const CTestTest& test, const std::string& folder) {
  try {
    Program program = program_of(test, fs::canonical(folder).filename(), plain_command_framework(test.rules));
    program.tests = {{.name = test.name, .disabled = test.disabled}};
    return program;
  } catch (const InputError& error) {
    throw InputError(folder + ": test " + test.name + ": " + error.what());
  }
}

/// gtest_discover_tests registers a test per case. They become one program again, so that they can share a process.
void add_discovered_case(const CTestTest& test, const std::string& name, std::vector<Candidate>& candidates) {
  Program program = program_of(test, file_name(test.command.arguments.front()), googletest_framework());
  std::erase(program.command.arguments, "--gtest_filter=" + name);
  program.tests = {{.name = name, .selector = name, .disabled = test.disabled}};
  Program* last = candidates.empty() ? nullptr : &candidates.back().program;
  if (last != nullptr && last->framework == program.framework && last->command == program.command &&
      last->constraints == program.constraints && !last->tests.empty() && last->tests.back().selector != name) {
    last->tests.push_back(program.tests.front());
    last->names.push_back(test.name);
  } else {
    candidates.push_back({.program = std::move(program)});
  }
}

std::vector<Candidate> from_folder(const std::string& folder) {
  std::vector<Candidate> candidates;
  std::map<std::string, FrameworkPointer> detected;
  for (const CTestTest& test : read_ctest_folder(folder)) {
    const auto filter = gtest_filter_of(test.command);
    FrameworkPointer framework;
    if (!must_run_whole(test)) {
      const auto [entry, is_new] = detected.try_emplace(test.command.arguments.front());
      if (is_new) entry->second = detect_framework(entry->first);
      framework = entry->second;
    }
    const bool is_gtest = framework == googletest_framework();
    if (is_gtest && filter && !filter->empty() && filter->find_first_of("*?:-") == std::string::npos) {
      add_discovered_case(test, *filter, candidates);
    } else if (is_gtest && filter && !test.disabled) {
      candidates.push_back({.program = program_of(test, test.name, framework)});
    } else if (framework && !test.disabled && (is_gtest || test.command.arguments.size() == 1)) {
      // Arguments to Catch2 and doctest select cases, and would mix with ours.
      candidates.push_back({program_of(test, test.name, framework), plain_command(test, folder)});
    } else {
      candidates.push_back({.program = plain_command(test, folder)});
    }
  }
  return candidates;
}

Case listing_failure(const Program& program, const Listing& listing) {
  const Exit& exit = listing.process.exit;
  Case failure;
  failure.name = program.target;
  failure.status = exit.kind == Exit::Kind::Signalled  ? Status::Crashed
                   : exit.kind == Exit::Kind::TimedOut ? Status::TimedOut
                                                       : Status::Failed;
  failure.started = exit.started;
  failure.seconds = exit.seconds;
  if (exit.kind == Exit::Kind::Signalled) failure.edit_diagnosis().signal = signal_name(exit.code);
  Transcript transcript;
  transcript.add_text(listing.process.output);
  transcript.move_into(failure, listing.succeeded ? "lists no GoogleTest, Catch2 or doctest cases"
                                                  : "cannot list its cases: " + exit.describe());
  return failure;
}

void list_cases(Candidate& candidate, const ScratchFolder& scratch, double default_timeout) {
  Program& program = candidate.program;
  constexpr double least_timeout = 5;  // a limit meant for one quick case may not cover listing thousands
  double timeout = program.constraints.timeout.value_or(default_timeout);
  if (timeout > 0) timeout = std::max(timeout, least_timeout);
  if (!program.framework) program.framework = detect_framework(program.command.arguments.front());
  // A wrapper script shows no framework, so each is tried.
  const std::vector<FrameworkPointer> frameworks =
      program.framework ? std::vector{program.framework}
                        : std::vector{googletest_framework(), catch2_framework(), doctest_framework()};
  std::optional<Listing> first;
  for (const FrameworkPointer& framework : frameworks) {
    Listing listing = framework->list(program.command, scratch, timeout);
    if (listing.succeeded && !listing.tests.empty()) {
      program.framework = framework;
      program.tests = std::move(listing.tests);
      return;
    }
    if (!first) first = std::move(listing);
    if (first->process.exit.kind != Exit::Kind::Exited) break;
  }
  if (first->succeeded && candidate.as_plain_command) {
    program = std::move(*candidate.as_plain_command);
  } else if (first->process.exit.kind != Exit::Kind::Interrupted) {
    program.listing_failure = listing_failure(program, *first);
  }
}

/// The history, the shards and the page all know a case by its target and name.
void number_repeated_names(std::vector<Program>& programs) {
  std::map<std::pair<std::string, std::string>, int> bearers;
  for (Program& program : programs) {
    for (Test& test : program.tests) {
      if (const int count = ++bearers[{program.target, test.name}]; count > 1)
        test.name += " #" + std::to_string(count);
    }
  }
}

}  // namespace

std::vector<Program> discover(const std::vector<std::string>& inputs, const RunOptions& options) {
  std::vector<Candidate> candidates;
  std::vector<size_t> input_of;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (fs::is_directory(inputs[input])) {
      std::ranges::move(from_folder(inputs[input]), std::back_inserter(candidates));
    } else {
      candidates.push_back(from_program(inputs[input], inputs));
    }
    input_of.resize(candidates.size(), input);
  }
  std::atomic<size_t> next{0};
  run_workers(std::min(options.jobs, static_cast<int>(candidates.size())), [&](int /*worker*/) {
    const ScratchFolder scratch;
    for (size_t i = next++; i < candidates.size() && interrupt_signal() == 0; i = next++) {
      if (candidates[i].program.tests.empty()) list_cases(candidates[i], scratch, options.timeout);
    }
  });
  std::vector<Program> programs;
  for (size_t i = 0; i < candidates.size(); ++i) {
    programs.push_back(std::move(candidates[i].program));
    programs.back().input = input_of[i];
  }
  number_repeated_names(programs);
  return programs;
}

}  // namespace assay
