#pragma once

#include <optional>

#include "frameworks/framework.h"

namespace assay {

struct Listing {
  std::vector<Test> tests;
  Captured process;
  bool succeeded = false;
};

/// A case that was seen to begin.
struct CaseRun {
  size_t test = 0;                // among those asked for
  std::optional<Status> verdict;  // nothing if it was not seen to finish
  std::optional<double> started;
  std::optional<double> seconds;
  Transcript transcript;  // used only where several cases share the process
};

/// What became of the cases in one process.
struct Observation {
  std::vector<CaseRun> runs;
  Transcript transcript;  // the output that belongs to none of them
  bool skipped_globally = false;
  bool exit_code_is_explained = false;  // not 0, and yet no failure
  std::string problem;                  // a failure outside the cases
};

/// Follows one process that runs some cases.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual Command command() const = 0;
  virtual void adjust(Watch& /*watch*/) {}

  /// False when the process should be stopped, because a case has failed and others would follow it.
  virtual bool read_line(std::string_view line) = 0;
  virtual size_t cases_begun() = 0;
  virtual Observation finish(const Exit& exit) = 0;
};

/// A framework whose programs take their cases as arguments, so that each request is one process.
class NativeFramework : public Framework {
 public:
  /// A case passes only if it was seen to finish and its process ended well. So when a shared process does not, only
  /// a case that was seen to fail gets a verdict, and the others run again.
  Regrouping run(const Request& request, const VerdictListener& listener) override;

  virtual Listing list(const Command& program, const ScratchFolder& scratch, double timeout) const = 0;

  /// The cases in the list that a program wrote to `path`, or else in the one that it printed.
  virtual std::vector<Test> read_list(const std::string& path, std::string_view printed) const = 0;

  virtual std::unique_ptr<Observer> observe(const Command& program, std::vector<const Test*> tests,
                                            const ScratchFolder& scratch) const = 0;
};

using NativePointer = std::shared_ptr<NativeFramework>;

NativePointer googletest_framework();
NativePointer catch2_framework();
NativePointer doctest_framework();

/// Tells by the strings in the file, without running it. Null for a script or any other program.
NativePointer detect_framework(const std::string& path);

}  // namespace assay
