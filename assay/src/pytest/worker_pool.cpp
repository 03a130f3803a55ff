#include "pytest/worker_pool.h"

#include <algorithm>
#include <numeric>

#include "run/workers.h"

namespace assay {

PytestPool::PytestPool(std::vector<std::string> paths, double collection_timeout)
    : settings_{.paths = std::move(paths), .shared_folder = shared_folder_.path()},
      collection_timeout_(collection_timeout) {}

std::unique_ptr<PytestWorker> PytestPool::start(const Command& python, bool lists) const {
  PytestWorker::Settings settings = settings_;
  settings.lists = lists;
  return std::make_unique<PytestWorker>(python, settings);
}

void PytestPool::put_back(std::unique_ptr<PytestWorker> worker) {
  const std::scoped_lock lock(mutex_);
  idle_.push_front(
      std::move(worker));  // the one that ran last is taken first, so one job at a time stays in one process
}

void PytestPool::avoid(const std::string& collector) {
  settings_.avoided.push_back(collector);
  idle_.clear();
}

void PytestPool::learn(double startup_seconds, std::vector<std::string> extra_arguments) {
  startup_seconds_ = startup_seconds;
  extra_arguments_ = std::move(extra_arguments);
  // Only the first worker tells of its progress, so the others need time for the whole collection.
  if (collection_timeout_ > 0) collection_timeout_ += 10 * startup_seconds;
}

std::unique_ptr<PytestWorker> PytestPool::take(const Request& request) {
  if (request.isolated) {
    PytestWorker::Settings settings = settings_;
    settings.paths.clear();
    for (const Test* test : request.tests) {
      const std::string file = test->selector.substr(0, test->selector.find("::"));
      if (std::ranges::count(settings.paths, file) == 0) settings.paths.push_back(file);
    }
    return std::make_unique<PytestWorker>(request.command, settings);
  }
  std::unique_ptr<PytestWorker> worker;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(idle_, [&](const auto& idle) { return idle->python() == request.command; });
    if (found != idle_.end()) {
      worker = std::move(*found);
      idle_.erase(found);
    }
  }
  // pytest cannot run every kind of case twice, and a retry deserves a fresh process.
  if (worker && std::ranges::none_of(request.tests, [&](const Test* test) { return worker->has_run(test); }))
    return worker;
  if (worker) retire(*worker);
  return start(request.command);
}

void PytestPool::retire(PytestWorker& worker) {
  if (worker.cases_run().empty()) return;
  if (std::optional<Case> failure = worker.finish(collection_timeout_)) {
    const std::scoped_lock lock(mutex_);
    late_failures_.emplace_back(worker.cases_run().back(), std::move(*failure));
  }
}

Regrouping PytestPool::run(const Request& request, const VerdictListener& listener) {
  std::unique_ptr<PytestWorker> worker = take(request);
  const std::optional<Exit> early_exit = worker->wait_until_ready(collection_timeout_);
  const size_t reported = early_exit ? 0 : worker->run(request, listener);
  if (request.isolated) {
    worker->finish(collection_timeout_);  // so that the session's fixtures clean up
    return {};
  }
  if (worker->is_alive() && reported == request.tests.size()) {
    put_back(std::move(worker));
    return {};
  }
  if (worker->cases_run().empty() && interrupt_signal() == 0) {
    // Another worker would fare no better.
    const Exit exit = early_exit.value_or(Exit{.kind = Exit::Kind::Stopped});
    const Case failure = worker->take_failure(exit, "its worker ended before any case began: " + exit.describe());
    for (size_t place = 0; place < request.tests.size(); ++place) {
      Verdict verdict{.place = place};
      verdict.result.status = Status::Failed;
      verdict.result.edit_diagnosis() = failure.diagnosis();
      if (place == 0) verdict.result.output = failure.output;
      listener(std::move(verdict));
    }
    return {};
  }
  retire(*worker);
  std::vector<size_t> rest(request.tests.size() - reported);
  std::iota(rest.begin(), rest.end(), reported);
  return rest.empty() ? Regrouping() : Regrouping{rest};
}

Command PytestPool::command_for(const Command& program, const std::vector<const Test*>& tests) const {
  Command command = program.with({"-m", "pytest", "-s"}).with(extra_arguments_);
  for (const Test* test : tests) command.arguments.push_back(test->selector);
  return command;
}

std::vector<std::pair<const Test*, Case>> PytestPool::end() {
  std::vector<PytestWorker*> workers;
  for (const auto& worker : idle_) workers.push_back(worker.get());
  run_workers(static_cast<int>(workers.size()), [&](int number) { retire(*workers[number - 1]); });
  idle_.clear();
  return std::move(late_failures_);
}

}  // namespace assay
