#include "pytest/collection.h"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "import/json.h"
#include "pytest/worker_pool.h"
#include "results/causes.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

using nlohmann::json;

std::string module_of(const std::string& node_id) {
  const std::string module = node_id.substr(0, node_id.find("::"));
  return module.empty() ? "pytest" : module;
}

Command find_python(const std::string& name) {
  const auto path = find_on_path(name);
  if (!path || is_folder(*path) || access(path->c_str(), X_OK) != 0) {
    throw InputError("--pytest cannot be '" + name +
                     "'; it takes a Python interpreter, as in `--pytest python3 tests`");
  }
  return {.arguments = {absolute_path(*path)}};
}

/// All workers collect at once, unless the run may turn out to need only a few.
int workers_to_start(const std::vector<std::string>& paths, const RunOptions& options) {
  if (!options.filters.empty() || options.rerun_failed || !options.gpus.empty()) return 1;
  const bool names_files = !paths.empty() && std::ranges::none_of(paths, is_folder);
  return names_files ? std::min(options.jobs, static_cast<int>(paths.size())) : options.jobs;
}

Program unlisted_module(const std::string& node_id, Case result) {
  Program program{.target = module_of(node_id), .unlisted = std::move(result)};
  program.names = {program.target};
  program.unlisted->name = node_id.empty() ? program.target : node_id;
  if (is_failure(program.unlisted->status)) program.unlisted->edit_diagnosis().outcome = "error in collection";
  return program;
}

Program uncollected_module(const json& entry) {
  Case result;
  result.status = entry.at("status") == "skipped" ? Status::Skipped : Status::Failed;
  result.output = entry.at("output").get<std::string>();
  result.edit_diagnosis().message =
      (is_failure(result.status) ? "error in collection: " : "") + summarise(entry.at("message").get<std::string>());
  result.edit_diagnosis().location = entry.at("location").get<std::string>();
  return unlisted_module(entry.at("name").get<std::string>(), std::move(result));
}

/// Applies a case's `@pytest.mark.assay(...)` to its module. Returns whether it asks to run last.
bool apply_marker(const json& marker, Program& module) {
  for (const auto& wish : marker.items()) {
    if (wish.key() == "lock" ? wish.value().is_string()
                             : (wish.key() == "serial" || wish.key() == "last") && wish.value().is_boolean())
      continue;
    throw InputError(module.target + ": pytest.mark.assay takes lock=\"NAME\", serial=True and last=True, and not " +
                     wish.key() + "=" + wish.value().dump());
  }
  std::vector<std::string>& locks = module.constraints.locks;
  if (const std::string lock = marker.value("lock", ""); !lock.empty() && std::ranges::count(locks, lock) == 0) {
    locks.push_back(lock);
  }
  module.constraints.serial |= marker.value("serial", false);
  return marker.value("last", false);
}

void add_modules(const json& cases, const Program& model, std::vector<Program>& modules,
                 std::vector<std::string>& files) {
  std::map<std::string, size_t> index;
  std::set<size_t> last;
  for (const json& entry : cases) {
    const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
    const auto [place, is_new] = index.try_emplace(text("file"), modules.size());
    if (is_new) {
      modules.push_back({.target = module_of(text("name")), .command = model.command, .framework = model.framework});
      modules.back().names = {modules.back().target};
      files.push_back(text("file"));
    }
    Program& module = modules[place->second];
    module.tests.push_back({.name = text("name"),
                            .selector = text("selector"),
                            .parameters = text("parameters"),
                            .location = text("location"),
                            .labels = entry.at("labels").get<std::vector<std::string>>()});
    if (apply_marker(entry.at("marker"), module)) last.insert(place->second);
  }
  for (const size_t late : last) {
    for (const auto& [file, other] : index) {
      if (!last.contains(other)) modules[late].constraints.depends.push_back(modules[other].target);
    }
  }
}

/// Throws for the user's mistakes. Any other ending of a collecting worker is a failed case.
Case failure_in_collection(PytestWorker& worker, const Exit& exit, const RunOptions& options) {
  constexpr int usage_error = 4;
  Case failure = worker.take_failure(exit, "error in collection: " + exit.describe());
  const std::string output(trim(*failure.output).substr(0, 2000));
  if (!worker.has_pytest()) {
    throw InputError(options.python + " cannot import pytest 7 or later" + (output.empty() ? "" : " (" + output + ")") +
                     ". Install it with `" + options.python + " -m pip install pytest`, or name another interpreter.");
  }
  if (exit.kind == Exit::Kind::Exited && exit.code == usage_error && worker.collecting().empty() &&
      !contains(output, "while loading conftest")) {
    throw InputError("pytest refuses its arguments or its settings:\n" + output);
  }
  return failure;
}

}  // namespace

std::vector<Program> collect_pytest_modules(const std::vector<std::string>& paths, const RunOptions& options,
                                            std::vector<std::string>& files) {
  for (const std::string& path : paths) {
    if (!file_exists(path.substr(0, path.find("::")))) throw InputError(path + ": no such file or folder");
  }
  constexpr double min_timeout = 60;  // a limit meant for one quick case may not cover importing a large library
  double timeout = options.timeout.value_or(default_timeout_seconds);
  if (timeout > 0) timeout = std::max(timeout, min_timeout);
  const auto pool = std::make_shared<PytestPool>(paths, timeout);
  const Program model{.command = find_python(options.python), .framework = pool};
  std::vector<Program> modules;
  std::unique_ptr<PytestWorker> lister = pool->start(model.command, true);
  for (int started = 1; started < workers_to_start(paths, options); ++started)
    pool->put_back(pool->start(model.command));
  double start = now();
  while (const std::optional<Exit> exit = lister->wait_until_ready(timeout)) {
    if (exit->kind == Exit::Kind::Interrupted) return modules;
    const std::string collector = lister->collecting();
    const bool is_repeat = !modules.empty() && modules.back().unlisted->name == collector;
    modules.push_back(unlisted_module(collector, failure_in_collection(*lister, *exit, options)));
    if (collector.empty() || is_repeat) return modules;
    pool->avoid(collector);
    start = now();
    lister = pool->start(model.command, true);
  }
  const std::optional<std::string> text = lister->list(timeout);
  if (!text) {
    if (auto failure = lister->finish(timeout)) modules.push_back(unlisted_module("", std::move(*failure)));
    return modules;
  }
  const json listing = parse_json(*text);
  pool->learn(now() - start, listing.at("arguments").get<std::vector<std::string>>());
  if (options.gpus.empty()) pool->put_back(std::move(lister));
  for (const json& entry : listing.at("uncollected")) modules.push_back(uncollected_module(entry));
  add_modules(listing.at("cases"), model, modules, files);
  if (modules.empty()) throw InputError("pytest finds no tests" + (paths.empty() ? "" : " in " + paths.front()));
  return modules;
}

}  // namespace assay
