#pragma once

#include <string>
#include <vector>

#include "burnish/training.h"
#include "run/report/chart.h"
#include "tasks/gallery.h"

namespace burnish::run {

/// Collects what happens in a training run or an evaluation, and writes it as one HTML page that needs no other file.
class Report {
 public:
  /// The page is made to be passed on, so of these paths and of `other_paths` it shows only the last names.
  Report(const std::string& model, const std::string& data, const std::vector<std::string>& other_paths,
         const TrainOptions& options);

  /// For an evaluation.
  Report(const std::string& model, const std::string& data, const std::vector<std::string>& other_paths);

  void add_note(const std::string& note) { notes_.push_back(without_folders(note)); }
  void start(const TrainPlan& plan) { plan_ = plan; }
  void add_step(const StepReport& step);
  void add_validation(const ValidationReport& report);

  /// For the scoring of the final weights to fill.
  tasks::Gallery& gallery() { return gallery_; }

  /// Writes the page atomically. `ending` says why an unfinished run ended.
  void save(const std::string& path, const TrainResult& result, const std::string& ending) const;

  /// The same for an evaluation.
  void save(const std::string& path, const Score& score, const std::vector<std::string>& classes) const;

 private:
  std::string notes() const;
  std::string without_folders(std::string text) const;
  std::string summary(const TrainResult& result, const std::string& ending) const;
  std::string curves() const;
  std::string scores() const;
  std::string settings() const;

  std::vector<std::string> folders_;  // the longest first
  std::string model_, data_, optimizer_;
  TrainPlan plan_;
  Curve losses_, rates_;
  std::vector<ValidationReport> validations_;  // only the last has the figures for each class
  std::vector<std::string> notes_;
  tasks::Gallery gallery_;
  int64_t samples_ = 0;
  double seconds_ = 0;
};

}  // namespace burnish::run
