#include "cli/commands.h"

#include <algorithm>
#include <filesystem>

#include "cli/publisher.h"
#include "history/trends.h"
#include "import/import.h"
#include "report/console.h"
#include "run/discovery.h"
#include "run/runner.h"
#include "support/error.h"

namespace assay {
namespace {

Report run_with_progress(Plan plan, const RunOptions& options) {
  ProgressPrinter progress(plan.case_count());
  return run_plan(std::move(plan), options,
                  [&](const std::string& target, const Case& test) { progress.case_finished(target, test); });
}

Imported import_path(const std::string& path, const std::vector<std::string>& paths, std::vector<std::string>& errors) {
  std::error_code reported_on_reading;
  if (std::filesystem::is_directory(path, reported_on_reading)) return import_bazel_tree(path, errors);
  const std::string name = path == "-" ? "standard input" : file_name(path);
  return import_file(path, std::ranges::count(paths, name, file_name) > 1 ? path : name);
}

}  // namespace

int run_command(const std::vector<std::string>& inputs, const RunOptions& options, const Destinations& destinations) {
  Publisher publisher(destinations, inputs);
  if (options.rerun_failed && (publisher.history() == nullptr || publisher.history()->runs().empty())) {
    throw InputError("--rerun-failed finds no earlier run in the history. Run once without it.");
  }
  catch_interrupts();
  const Report report = run_with_progress(make_plan(discover(inputs, options), options, publisher.history()), options);
  if (interrupt_signal() != 0) warn("interrupted; the cases that did not finish count as skipped");
  publisher.publish(report, "run");
  if (interrupt_signal() != 0) return 128 + interrupt_signal();  // as a shell reports it
  return report.totals().failed > 0 ? exit_failed : exit_done;
}

int import_command(const std::vector<std::string>& paths, const Destinations& destinations) {
  Publisher publisher(destinations, paths);
  Report report;
  std::vector<std::string> errors;
  for (const std::string& path : paths) {
    try {
      Imported imported = import_path(path, paths, errors);
      std::ranges::for_each(imported.warnings, warn);
      for (Target& target : imported.targets) report.merge(std::move(target));
    } catch (const InputError& error) {
      errors.emplace_back(error.what());
    }
  }
  std::ranges::for_each(errors, warn);
  // With nothing read, an empty report would only replace a good one.
  if (errors.empty() || !report.targets.empty()) publisher.publish(report, "import");
  return errors.empty() ? exit_done : exit_bad_input;
}

int history_command(const std::string& history_path, const std::string& json_path) {
  History history = open_existing_history(history_path);
  const Trends trends = find_trends(history, history.target_names());
  if (!json_path.empty()) {
    std::error_code unknown;
    if (std::filesystem::equivalent(json_path, history_path, unknown)) {
      throw InputError(json_path + ": it is the history itself. Write to another file.");
    }
    OutputFile file(json_path);
    write_trends_json(trends, file.sink());
    file.commit();
  }
  if (json_path != "-") print_trends(trends, stdout);
  return exit_done;
}

}  // namespace assay
