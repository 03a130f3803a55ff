#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "process/process.h"
#include "results/transcript.h"
#include "support/files.h"

namespace assay {

/// A case that a program has listed.
struct Test {
  std::string name;
  std::string selector;  // how the framework knows it
  std::string parameters;
  bool disabled = false;
  bool runs_alone = false;  // its selector cannot be joined with others
};

struct Listing {
  std::vector<Test> tests;
  Captured process;
  bool succeeded = false;
};

/// A case that was seen to begin.
struct Sighting {
  size_t test = 0;                // among those asked for
  std::optional<Status> verdict;  // nothing if it was not seen to finish
  std::optional<double> started;
  std::optional<double> seconds;
  Transcript transcript;  // used only where several cases share the process
};

/// What became of the cases in one process.
struct Observation {
  std::vector<Sighting> sightings;
  Transcript transcript;  // the output that no sighting holds
  bool skipped_globally = false;
  bool exit_code_is_explained = false;  // not 0, and yet no failure
  std::string problem;                  // a failure outside the cases
};

/// Follows one process that runs some cases.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual Command command() const = 0;

  /// False when the process should be stopped, because a case has failed and others would follow it.
  virtual bool read_line(std::string_view line) = 0;
  virtual size_t cases_begun() = 0;
  virtual Observation finish(const Exit& exit) = 0;
};

class Framework {
 public:
  virtual ~Framework() = default;
  virtual Listing list(const Command& program, const ScratchFolder& scratch, double timeout) const = 0;

  /// The cases in the list that a program wrote to `path`, or else in the one that it printed.
  virtual std::vector<Test> read_list(const std::string& path, std::string_view printed) const = 0;

  /// Runs one case with the framework's usual output, as a person would.
  virtual Command command_for(const Command& program, const Test& test) const = 0;

  virtual std::unique_ptr<Observer> observe(const Command& program, std::vector<const Test*> tests,
                                            const ScratchFolder& scratch) const = 0;
};

using FrameworkPointer = std::shared_ptr<const Framework>;

FrameworkPointer googletest_framework();
FrameworkPointer catch2_framework();
FrameworkPointer doctest_framework();

/// Tells by the strings in the file, without running it. Null for a script or any other program.
FrameworkPointer detect_framework(const std::string& path);

/// GoogleTest's rule for DISABLED_, applied to a full name.
bool is_disabled_in_googletest(std::string_view name);

}  // namespace assay
