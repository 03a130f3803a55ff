#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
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
  std::string location;  // "file:line" of its definition
  std::vector<std::string> labels;
  bool disabled = false;
  bool runs_alone = false;  // its selector cannot be joined with others
};

/// Cases to run in one process, in this order where the framework allows.
struct Request {
  Command command;
  std::vector<const Test*> tests;
  Watch watch;  // its limits; the framework adds the rest
  const ScratchFolder* scratch = nullptr;
  bool isolated = false;  // in a process that runs nothing else, before or after
};

struct Verdict {
  size_t place = 0;  // in the request
  Case result;
  std::vector<const Test*> predecessors;  // of a failure: the cases that its process ran before it
};

using VerdictListener = std::function<void(Verdict)>;

/// The places of the cases that got no verdict. Each group is to run in another process.
using Regrouping = std::vector<std::vector<size_t>>;

/// Runs the cases of one kind of test. Several threads may call it at once.
class Framework {
 public:
  virtual ~Framework() = default;
  virtual Regrouping run(const Request& request, const VerdictListener& listener) = 0;

  /// Runs the cases with the framework's usual output, as a person would.
  virtual Command command_for(const Command& program, const std::vector<const Test*>& tests) const = 0;

  /// Whether a program's cases belong in one process, in their own order, as a pytest module's do.
  virtual bool keeps_cases_together() const { return false; }
  virtual bool selects_by_path() const { return false; }

  /// How long a process takes to reach its first case, where that is long.
  virtual double startup_seconds() const { return 0; }

  /// Ends the processes that outlive a request. One that ends badly fails the last case that it ran.
  virtual std::vector<std::pair<const Test*, Case>> end() { return {}; }
};

using FrameworkPointer = std::shared_ptr<Framework>;

/// The case of a process that ended when it should not have. It takes the transcript.
Case failure_of(const Exit& exit, Transcript& transcript, std::string_view reason);

}  // namespace assay
