#pragma once

#include <fstream>

#include "burnish/training.h"

namespace burnish::run {

/// A JSON line for each step. A validation score is part of the line of the step before it, so that every line has the
/// same keys; that of the untrained model is part of the first.
class StepLog {
 public:
  /// A run that is resumed keeps the lines of the steps that it has done. `last` is the last of those, if it is known.
  /// Where the run validates, each line waits for what follows it.
  StepLog(std::string path, int64_t steps_done, const std::optional<StepReport>& last, bool validates, Notes notes);
  StepLog(const StepLog&) = delete;
  StepLog& operator=(const StepLog&) = delete;
  ~StepLog();

  void add(const StepReport& report);
  void add(const ValidationReport& report);

 private:
  void write_pending();

  std::string path_;
  bool validates_;
  Notes notes_;
  std::ofstream file_;
  std::string pending_;  // a line without its closing brace
  std::string before_;
};

}  // namespace burnish::run
