#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/publisher.h"
#include "support/error.h"
#include "support/text.h"
#include "usage/program.h"

namespace assay {
namespace {

constexpr int max_attempts = 1'000'000;

struct Arguments {
  std::vector<std::string> inputs;
  RunOptions run;
  std::string encoding;
  int kept_runs = 0;
  std::optional<double> max_megabytes;
  std::optional<std::string> shard;
  Destinations destinations;
  bool no_history = false;
  std::string host = "127.0.0.1";
  int port = 8377;
};

CLI::Option* add_count(CLI::App& command, const char* name, int& count, int min, int max, const char* help) {
  CLI::Option* option = command.add_option(name, count, help)->type_name("N");
  return option->each([=](const std::string& text) {
    const auto number = parse_integer(text);
    if (number && *number >= min && *number <= max) return;
    throw InputError(option->get_name() + " cannot be '" + text + "'; it takes a whole number from " +
                     std::to_string(min) + " to " + std::to_string(max));
  });
}

CLI::Option* add_amount(CLI::App& command, const char* name, std::optional<double>& amount, const char* unit,
                        const char* help) {
  const auto read = [=, &amount](const std::string& text) {
    amount = parse_number(text);
    if (amount.value_or(-1) >= 0) return;
    throw InputError(std::string(name) + " cannot be '" + text + "'; it takes a number of " + unit + ", or 0 for none");
  };
  return command.add_option_function<std::string>(name, read, help);
}

void add_history_option(CLI::App& command, Arguments& arguments) {
  command.add_option("--history", arguments.destinations.history, "The history database")
      ->type_name("FILE")
      ->capture_default_str();
}

void add_report_options(CLI::App& command, Arguments& arguments) {
  Destinations& to = arguments.destinations;
  command.add_option("--json", to.json, "Write the results as JSON; - is standard output")->type_name("FILE");
  command.add_option("--junit", to.junit, "Write them as JUnit XML")->type_name("FILE");
  command.add_option("--html", to.html, "Write the explorer, as one page")->type_name("FILE");
  command.add_option("--markdown", to.markdown, "Write a summary in Markdown")->type_name("FILE");
  command.add_flag("--no-github", to.no_github, "Add no job summary or annotations under GitHub Actions");
  add_history_option(command, arguments);
  command.add_flag("--no-history", arguments.no_history, "Neither read nor write the history")->excludes("--history");
}

void add_run_options(CLI::App& command, Arguments& arguments) {
  RunOptions& run = arguments.run;
  const auto add_globs = [&](const char* name, std::vector<std::string>& globs, const char* help) {
    return command.add_option(name, globs, help)->type_name("GLOB")->allow_extra_args(false);
  };
  command.add_option("PATH", arguments.inputs, "Test programs, CMake build folders, and paths for pytest");
  command.add_option("--pytest", run.python, "Run Python tests too, with this interpreter's pytest")->type_name("FILE");
  command.add_option("--preset", run.preset, "Run a test preset of the CMake project in this folder")
      ->type_name("NAME");
  command.add_option("--config", run.configuration, "The configuration, as ctest's -C")->type_name("NAME");
  command.add_option("--resource-spec-file", run.resource_spec_file, "The resources for RESOURCE_GROUPS")
      ->type_name("FILE");
  add_globs("--filter", run.filters, "Run only cases whose name matches; may be repeated");
  add_globs("--exclude", run.exclusions, "Leave out cases whose name matches; may be repeated");
  add_globs("--label", run.labels, "Run only cases with a matching label or pytest marker")->type_name("REGEX");
  add_globs("--exclude-label", run.excluded_labels, "Leave out cases with a matching one")->type_name("REGEX");
  auto* shard =
      command.add_option("--shard", arguments.shard, "Run the Kth of N parts, counting from 1")->type_name("K/N");
  command.add_option("--shard-times", run.shard.times_file, "Balance the parts by the times in this JSON report")
      ->type_name("FILE")
      ->needs(shard);
  command.add_flag("--rerun-failed", run.rerun_failed, "Run only cases that failed when they last ran");
  add_count(command, "-j,--jobs", run.jobs, 1, max_jobs, "Processes at a time. Default: one per core");
  command.add_flag("--batch", run.batch, "Let cases share a process, and take a fresh one after a failure");
  auto* gpus = command.add_option("--gpus", run.gpus, "Give each process one of these devices, as in 0,1");
  gpus->type_name("LIST")->delimiter(',')->allow_extra_args(false);
  add_count(command, "--per-gpu", run.cases_per_gpu, 1, max_jobs, "Processes on each device at a time. Default: 1")
      ->needs(gpus);
  add_globs("--gpu-filter", run.gpu_filters, "The cases that need a device. Default: all")->needs(gpus);
  add_amount(command, "--timeout", run.timeout, "seconds", "For each case; 0 for none. Default: 600")
      ->type_name("SECONDS");
  add_count(command, "--retries", run.retries, 0, max_attempts,
            "Try a failed case again so often; a pass makes it flaky");
  add_count(command, "--repeat", run.repeat, 1, max_attempts, "Run each case so often, or until it fails");
  command.add_flag("--stop-on-failure", run.stop_on_failure, "Start nothing more once a case has failed");
  command.add_flag("--no-bisect", run.no_bisect, "Do not look for the earlier case that made one fail");
  command.add_flag("--no-trace", run.no_trace, "Do not run a crashed or hung case again to find its kernel");
}

void parse_shard(const std::string& text, Shard& shard) {
  std::string_view rest = text;
  const auto number = parse_integer(take_until(rest, '/'));
  const auto count = parse_integer(rest);
  if (!number || !count || *number < 1 || *number > *count) {
    throw InputError("--shard cannot be '" + text + "'; it takes K/N with K from 1 to N, as in 1/4");
  }
  shard.number = *number;
  shard.count = *count;
  shard.is_stated = true;
}

int dispatch(int argc, char** argv) {
  Arguments arguments;
  Destinations& destinations = arguments.destinations;
  CLI::App app("Runs C++ and Python tests case by case, names the kernel that crashed, and shows the results", "assay");
  app.footer("assay run build --html report.html");
  app.set_version_flag("--version", "assay " ASSAY_VERSION, "Print the version");

  CLI::App& run = usage::add_command(app, "run", "Run GoogleTest, Catch2, doctest, CTest and pytest tests",
                                     "build --filter 'Conv.*' --html report.html");
  add_run_options(run, arguments);
  add_report_options(run, arguments);

  CLI::App& import_files =
      usage::add_command(app, "import", "Read logs and reports that other runs left", "ci.log --html report.html");
  import_files.add_option("FILE", arguments.inputs, "Result files, bazel-testlogs folders, or - for standard input")
      ->required();
  import_files.add_option("--encoding", arguments.encoding, "Of files that have no byte-order mark. Default: utf-8")
      ->type_name("NAME");
  add_report_options(import_files, arguments);

  CLI::App& history = usage::add_command(app, "history", "List past runs, and the cases that fail, flake or got slower",
                                         "--json trends.json");
  history.add_option("--json", destinations.json, "Write them as JSON; - is standard output")->type_name("FILE");
  add_history_option(history, arguments);
  usage::make_inner_command_optional(history);
  CLI::App& prune = usage::add_command(history, "prune", "Delete the oldest runs, and shrink the file", "--keep 50");
  add_count(prune, "--keep", arguments.kept_runs, 1, max_attempts, "Keep only so many of the latest runs");
  add_amount(prune, "--max-size", arguments.max_megabytes, "megabytes", "The size to keep to from now on; 0 for any")
      ->type_name("MB");
  add_history_option(prune, arguments);

  CLI::App& serve = usage::add_command(app, "serve", "Show the history in a browser", "--port 0");
  serve.add_option("--host", arguments.host, "The address to listen on")->type_name("ADDRESS")->capture_default_str();
  add_count(serve, "--port", arguments.port, 0, 65535, "0 takes any free port")->capture_default_str();
  add_history_option(serve, arguments);

  usage::add_completion(app);
  if (!usage::parse(app, argc, argv)) return exit_done;
  if (arguments.no_history) destinations.history.clear();
  if (arguments.shard) parse_shard(*arguments.shard, arguments.run.shard);
  if (run.parsed()) return run_command(arguments.inputs, arguments.run, destinations);
  if (import_files.parsed()) return import_command(arguments.inputs, arguments.encoding, destinations);
  if (prune.parsed()) {
    const auto kept_runs = arguments.kept_runs > 0 ? std::optional(arguments.kept_runs) : std::nullopt;
    return prune_command(destinations.history, kept_runs, arguments.max_megabytes);
  }
  if (history.parsed()) return history_command(destinations.history, destinations.json);
  if (serve.parsed()) return serve_command(destinations.history, arguments.host, arguments.port);
  return exit_done;
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  try {
    return assay::dispatch(argc, argv);
  } catch (const assay::InputError& error) {
    assay::warn(error.what());
    return assay::exit_bad_input;
  } catch (const usage::Mistake& mistake) {
    assay::warn(mistake.what());
    return assay::exit_bad_input;
  } catch (const std::exception& error) {
    assay::warn(error.what());
    return assay::exit_failed;
  }
}
