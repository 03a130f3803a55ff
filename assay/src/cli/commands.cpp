#include "cli/commands.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/publisher.h"
#include "ctest/preset.h"
#include "history/trends.h"
#include "import/import.h"
#include "report/console.h"
#include "run/discovery.h"
#include "run/runner.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr double megabyte = 1e6;

Report run_with_progress(Plan plan, const RunOptions& options) {
  ProgressPrinter progress(plan.case_count());
  return run_plan(std::move(plan), options,
                  [&](const std::string& target, const Case& test) { progress.case_finished(target, test); });
}

std::vector<std::string> words_of(const char* verb, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), verb);
  return arguments;
}

/// A signal's status is the one that a shell would report.
int exit_status(int otherwise) { return interrupt_signal() != 0 ? 128 + interrupt_signal() : otherwise; }

}  // namespace

int run_command(const std::vector<std::string>& inputs, RunOptions options, const Destinations& destinations) {
  if (inputs.empty() && options.preset.empty() && options.python.empty()) {
    throw InputError("PATH is required, unless --preset or --pytest is given; see `assay run --help`");
  }
  std::optional<BuildFolder> preset;
  if (!options.preset.empty()) preset = apply_test_preset(options.preset, options);
  if (options.jobs == 0) {
    const int device_slots = static_cast<int>(options.gpus.size()) * options.cases_per_gpu;
    options.jobs = std::min(std::max({device_slots, static_cast<int>(allowed_cpus().size()), 1}), max_jobs);
  }
  Publisher publisher(destinations, inputs);
  if (options.rerun_failed && (publisher.history() == nullptr || publisher.history()->runs().empty())) {
    throw InputError("--rerun-failed finds no earlier run in the history. Run once without it.");
  }
  catch_interrupts();
  Discovery found = discover(inputs, preset, options, publisher.redactor());
  // The shards that follow must find the times as this one did.
  if (!options.shard.times_file.empty()) found.files.push_back(options.shard.times_file);
  if (preset) found.files.insert(found.files.end(), {"CMakePresets.json", "CMakeUserPresets.json"});
  publisher.protect(found.files);
  options.resource_spec_file = found.resource_spec_file;
  Report report = run_with_progress(make_plan(std::move(found.programs), options, publisher.history()), options);
  if (report.interrupted) warn("interrupted; the cases that did not finish count as skipped");
  std::vector<std::string> words = words_of("run", inputs);
  if (preset) words.insert(words.end(), {"--preset", options.preset});
  if (!options.python.empty()) words.insert(words.end(), {"--pytest", file_name(options.python)});
  const bool written = publisher.publish(report, words);
  return exit_status(!written ? exit_bad_input : report.totals().failed > 0 ? exit_failed : exit_done);
}

int import_command(const std::vector<std::string>& paths, const std::string& encoding,
                   const Destinations& destinations) {
  if (!encoding.empty()) check_encoding(encoding);
  Publisher publisher(destinations, paths);
  std::vector<Target> targets;
  std::vector<std::string> errors;
  std::vector<std::string> files_in_folders;
  const std::vector<std::string> names = distinct_names(paths);
  for (size_t i = 0; i < paths.size(); ++i) {
    try {
      Imported imported = is_folder(paths[i])
                              ? import_bazel_tree(paths[i], encoding, errors)
                              : import_file(paths[i], paths[i] == "-" ? "standard input" : names[i], encoding);
      std::ranges::for_each(imported.warnings, warn);
      std::ranges::move(imported.targets, std::back_inserter(targets));
      std::ranges::move(imported.files, std::back_inserter(files_in_folders));
    } catch (const InputError& error) {
      errors.emplace_back(error.what());
    }
  }
  publisher.protect(files_in_folders);
  std::ranges::for_each(errors, warn);
  // With nothing read, an empty report would only replace a good one.
  if (!errors.empty() && targets.empty()) return exit_bad_input;
  Report report{merge_targets(std::move(targets))};
  const bool written = publisher.publish(report, words_of("import", paths));
  return exit_status(written && errors.empty() ? exit_done : exit_bad_input);
}

int history_command(const std::string& history_path, const std::string& json_path) {
  History history = open_existing_history(history_path);
  check_destination(json_path, ".json", history_path);
  const Trends trends = find_trends(history, history.target_names());
  catch_interrupts();
  if (!json_path.empty()) write_file(json_path, [&](const Sink& sink) { write_trends_json(trends, sink); });
  if (!is_standard_output(json_path)) print_trends(trends, stdout);
  return exit_status(exit_done);
}

int prune_command(const std::string& history_path, std::optional<int> kept_runs, std::optional<double> max_megabytes) {
  History history = open_existing_history(history_path);
  std::optional<int64_t> new_limit;
  if (max_megabytes) new_limit = static_cast<int64_t>(std::min(*max_megabytes, 1e9) * megabyte);
  const int64_t deleted = history.prune(kept_runs, new_limit);
  const std::optional<int64_t> limit = history.size_limit();
  fmt::print("Deleted {}. The history holds {} in {:.1f} MB, {}.\n", counted(deleted, "run"),
             counted(history.runs().size(), "run"), static_cast<double>(history.size()) / megabyte,
             limit ? fmt::format("and keeps to {:g} MB", static_cast<double>(*limit) / megabyte)
                   : "and has no size limit; --max-size sets one");
  return exit_done;
}

}  // namespace assay
