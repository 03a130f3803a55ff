#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "history/database.h"
#include "results/results.h"

namespace assay {

struct RunSummary {
  int64_t id;
  double recorded;
  std::string title;
  Totals totals;
};

/// A pass or a failure of one case in one run. Skips say nothing about a case, and are left out.
struct Sample {
  int64_t run;
  Status status;
  std::optional<double> seconds;
};

/// By case name, oldest first.
using Samples = std::unordered_map<std::string, std::vector<Sample>>;

/// Past runs in an SQLite file, which any number of processes may use at once.
class History {
 public:
  enum class Detail { Everything, VerdictsOnly };

  /// Creates the file if there is none. Refuses, untouched, any other database and a newer format.
  explicit History(const std::string& path);

  /// Returns the new run's number. Of a case that passed, the output and the kernels are not kept.
  int64_t record(const Report& report, const std::string& title);

  std::optional<Report> load(int64_t run, Detail detail);

  /// Newest first.
  std::vector<RunSummary> runs();

  /// The latest earlier run that has a target in common with this one.
  std::optional<int64_t> run_before(int64_t run);

  std::vector<std::string> target_names();

  /// From the latest `window` runs that held the target.
  Samples samples(const std::string& target, int window);

 private:
  Database database_;
};

}  // namespace assay
