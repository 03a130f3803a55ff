#pragma once

#include <fstream>

#include "burnish/training.h"

namespace burnish::cli {

/// The file of --log.
class StepLog {
 public:
  /// A resumed run keeps the lines of the steps that it has done.
  StepLog(const std::string& path, int64_t steps_done);

  /// False the first time that writing fails. The log then ends: a full disk is no reason to lose the run.
  bool add(const StepReport& report);

 private:
  std::ofstream file_;
};

}  // namespace burnish::cli
