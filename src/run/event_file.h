#pragma once

#include <chrono>
#include <fstream>

#include "burnish/training.h"

namespace burnish::run {

/// A run's losses and metrics as scalars, in a new file of TensorBoard's.
class EventFile {
 public:
  /// Rejects a path that is no folder and cannot become one.
  static void require_folder(const std::string& folder);

  /// Makes the folder. What earlier files there say of the steps past `steps_done` is superseded.
  EventFile(const std::string& folder, int64_t steps_done, Notes notes);

  void add(const StepReport& report);
  void add(const ValidationReport& report);

 private:
  void write_event(int64_t step, const std::string& fields);
  void flush();

  std::string path_;
  std::ofstream file_;
  Notes notes_;
  std::chrono::steady_clock::time_point flushed_;
};

}  // namespace burnish::run
