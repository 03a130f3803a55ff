#pragma once

#include <cstdint>
#include <optional>
#include <set>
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

  static constexpr int64_t default_size_limit = 256'000'000;

  /// Creates the file if there is none. Refuses, untouched, any other database and a newer format.
  explicit History(const std::string& path);

  /// Returns the new run's number. Of a case that passed, the output and the kernels are not kept. The oldest
  /// runs go if the history passes its size limit.
  int64_t record(const Report& report, const std::string& title);

  /// The bytes in use, and their limit if there is one.
  int64_t size();
  std::optional<int64_t> size_limit();

  /// Deletes the oldest runs and shrinks the file. A new limit is stored; 0 is none. Returns how many runs went.
  int64_t prune(std::optional<int64_t> kept_runs, std::optional<int64_t> new_size_limit);

  std::optional<Report> load(int64_t run, Detail detail);

  /// Newest first.
  std::vector<RunSummary> runs();

  /// The runs that have a target in common with this one, itself included.
  std::set<int64_t> runs_like(int64_t run);

  std::vector<std::string> target_names();

  /// From the latest `window` runs that held the target.
  Samples samples(const std::string& target, int window);

 private:
  void set_size_limit(int64_t bytes);
  int64_t delete_old_runs(std::optional<int64_t> kept_runs);

  Database database_;
};

}  // namespace assay
