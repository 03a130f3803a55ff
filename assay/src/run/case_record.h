#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/results.h"
#include "run/options.h"

namespace assay {

/// A case over its retries and repeats. Only the worker that holds the case's job touches it.
class CaseRecord {
 public:
  /// Returns whether the case is to run again.
  bool add_attempt(Case attempt, const RunOptions& options);

  /// For a failure that shows only after the case has been reported, as its process ends.
  void add_late_failure(Case failure);

  /// Null before the first attempt.
  Case* latest() { return latest_ ? &*latest_ : nullptr; }

  /// The case with all of its attempts.
  Case take_result();

 private:
  std::optional<Case> latest_;
  std::vector<Attempt> earlier_;
  int retries_used_ = 0;
  int rounds_done_ = 0;
  bool has_failed_ = false;
};

Case case_not_run(Status status, std::string reason);

}  // namespace assay
