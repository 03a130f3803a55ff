#pragma once

#include <string>
#include <vector>

#include "burnish/training.h"
#include "cli/report_chart.h"

namespace burnish::cli {

/// Collects what a training run tells its callbacks, and writes it as one HTML page that needs no other file.
class Report {
 public:
  /// The paths are only shown.
  Report(std::string model, std::string data) : model_(std::move(model)), data_(std::move(data)) {}

  /// Makes the options' callbacks feed this report too, and asks for the time by kernel. Call it once they are set.
  void listen(TrainOptions& options);

  /// Writes the page atomically.
  void save(const std::string& path, const TrainResult& result) const;

 private:
  void add_step(const StepReport& step);
  std::string summary(const TrainResult& result) const;
  std::string curves() const;
  std::string scores() const;
  std::string settings() const;

  std::string model_, data_, optimizer_, schedule_;
  TrainPlan plan_;
  Curve losses_, rates_;
  std::vector<ValidationReport> validations_;
  std::vector<std::string> notes_;
  int64_t samples_ = 0;
  double seconds_ = 0;
};

}  // namespace burnish::cli
