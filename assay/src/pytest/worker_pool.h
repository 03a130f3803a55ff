#pragma once

#include <list>
#include <mutex>

#include "pytest/worker.h"

namespace assay {

/// Runs pytest cases on workers that import once, and then take one request after another.
class PytestPool : public Framework {
 public:
  PytestPool(std::vector<std::string> paths, double collection_timeout);

  /// Starts a worker, which belongs to the caller until `put_back`.
  std::unique_ptr<PytestWorker> start(const Command& python, bool lists = false) const;
  void put_back(std::unique_ptr<PytestWorker> worker);

  /// Workers that start later leave this module out. The idle ones, which would die of it, are dropped.
  void avoid(const std::string& collector);

  /// What the first worker found out: how long collecting takes, and what a plain pytest needs to run cases in order.
  void learn(double startup_seconds, std::vector<std::string> extra_arguments);

  Regrouping run(const Request& request, const VerdictListener& listener) override;
  Command command_for(const Command& program, const std::vector<const Test*>& tests) const override;
  bool keeps_cases_together() const override { return true; }
  bool selects_by_path() const override { return true; }
  double startup_seconds() const override { return startup_seconds_; }
  std::vector<std::pair<const Test*, Case>> end() override;

 private:
  std::unique_ptr<PytestWorker> take(const Request& request);
  void retire(PytestWorker& worker);

  ScratchFolder shared_folder_;
  PytestWorker::Settings settings_;
  double collection_timeout_;
  double startup_seconds_ = 0;
  std::vector<std::string> extra_arguments_;
  std::mutex mutex_;
  std::list<std::unique_ptr<PytestWorker>> idle_;
  std::vector<std::pair<const Test*, Case>> late_failures_;
};

}  // namespace assay
