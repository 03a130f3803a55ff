#pragma once

#include <map>
#include <string>
#include <vector>

#include "history/history.h"
#include "run/options.h"
#include "run/program.h"
#include "support/regex.h"

namespace assay {

/// The latest pass or failure of each case.
class PastResults {
 public:
  /// `history` may be null.
  explicit PastResults(History* history) : history_(history) {}

  const Sample* latest(const std::string& target, const std::string& name);
  bool failed(const std::string& target, const std::string& name);

  /// Whether the case failed, or its program could not be listed since it last ran.
  bool needs_rerun(const std::string& target, const std::string& name);

 private:
  History* history_;
  std::map<std::string, Samples> by_target_;
};

/// --label and --exclude-label. As in CTest, an option applies when each of its expressions matches some label.
class LabelFilter {
 public:
  explicit LabelFilter(const RunOptions& options) : wanted_(options.labels), excluded_(options.excluded_labels) {}

  bool admits(const std::vector<std::string>& labels) const {
    return wanted_.each_found_in_one_of(labels) && (excluded_.empty() || !excluded_.each_found_in_one_of(labels));
  }

 private:
  CMakeExpressions wanted_;
  CMakeExpressions excluded_;
};

/// Leaves the cases that the options choose, and the fixtures that those need. Throws InputError if the labels or the
/// filters leave none.
void select_cases(std::vector<Program>& programs, const RunOptions& options, PastResults& past);

}  // namespace assay
