#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "frameworks/framework.h"

namespace assay {

/// A Python process that runs assay_worker.py. One thread uses it at a time.
class PytestWorker {
 public:
  struct Settings {
    std::vector<std::string> paths;
    std::vector<std::string> avoided;  // collectors that killed an earlier worker
    std::string shared_folder;
    bool lists = false;  // it tells what it is collecting
  };

  /// Starts the process, which then collects while the caller goes on. `python` has no arguments but the interpreter.
  PytestWorker(Command python, const Settings& settings);

  /// Nothing once it has collected, or else how it ended. Each module that it names gets the time-out anew.
  std::optional<Exit> wait_until_ready(double timeout);

  /// The cases and the collection errors, as JSON. Nothing if it dies over them.
  std::optional<std::string> list(double timeout);

  /// Reports the cases in order until the process dies, and returns how many it reported.
  size_t run(const Request& request, const VerdictListener& listener);

  /// Lets the session end. `finish` then waits for that.
  void begin_shutdown() { process_->close_input(); }

  /// The failure of a process that ended badly outside any case.
  std::optional<Case> finish(double timeout);

  /// The output since the last event as a failed case, with the Python stack in it set apart.
  Case take_failure(const Exit& exit, std::string_view reason);

  const Command& python() const { return python_; }
  bool has_pytest() const { return has_pytest_; }
  bool is_alive() const { return !exit_; }
  const std::string& collecting() const { return collecting_; }
  const std::vector<const Test*>& cases_run() const { return cases_run_; }
  bool has_run(const Test* test) const { return seen_.contains(test); }

 private:
  void follow(Watch watch, const bool& is_done);
  bool read_line(std::string_view line);
  void read_event(const nlohmann::json& event);
  void end_case(const nlohmann::json& event);
  void report(Case result);

  Command python_;
  ScratchFolder scratch_;
  std::string marker_;
  std::string exchange_path_;
  std::unique_ptr<Process> process_;
  std::optional<Exit> exit_;
  Transcript transcript_;

  bool has_pytest_ = false;
  bool is_ready_ = false;
  bool order_done_ = false;
  bool made_progress_ = false;
  bool out_of_step_ = false;
  bool retired_ = false;  // it is being ended for a failure that has been reported
  std::string collecting_;
  std::vector<const Test*> cases_run_;
  std::unordered_set<const Test*> seen_;

  // Of the request that it is running.
  const Request* request_ = nullptr;
  const VerdictListener* listener_ = nullptr;
  size_t reported_ = 0;
  std::optional<Case> open_case_;
};

}  // namespace assay
