#include <sched.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "cli/publisher.h"
#include "support/error.h"
#include "support/text.h"

namespace assay {
namespace {

constexpr int most_jobs = 1024;
constexpr int most_attempts = 1'000'000;

struct Arguments {
  std::vector<std::string> inputs;
  RunOptions run{.jobs = 0};
  std::optional<std::string> shard;
  Destinations destinations;
  bool no_history = false;
  std::string host = "127.0.0.1";
  int port = 8377;
};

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
  add_history_option(command, arguments);
  command.add_flag("--no-history", arguments.no_history, "Neither read nor write the history")->excludes("--history");
}

void add_run_options(CLI::App& command, Arguments& arguments) {
  RunOptions& run = arguments.run;
  const auto add_globs = [&](const char* name, std::vector<std::string>& globs, const char* help) {
    return command.add_option(name, globs, help)->type_name("GLOB")->allow_extra_args(false);
  };
  const auto add_count = [&](const char* name, int& count, int least, int most, const char* help) {
    return command.add_option(name, count, help)->type_name("N")->check(CLI::Range(least, most).description(""));
  };
  command.add_option("inputs", arguments.inputs, "Test programs and CMake build folders")
      ->type_name("PATH")
      ->required();
  add_globs("--filter", run.filters, "Run only cases whose name matches; may be repeated");
  add_globs("--exclude", run.exclusions, "Leave out cases whose name matches; may be repeated");
  command.add_option("--shard", arguments.shard, "Run the Kth of N parts, counting from 1")->type_name("K/N");
  command.add_flag("--rerun-failed", run.rerun_failed, "Run only cases that failed when they last ran");
  add_count("-j,--jobs", run.jobs, 1, most_jobs, "Processes at a time; one per core unless set");
  command.add_flag("--batch", run.batch, "Let cases share a process, and take a fresh one after a failure");
  auto* gpus = command.add_option("--gpus", run.gpus, "Give each process one of these devices, as in 0,1");
  gpus->type_name("LIST")->delimiter(',')->allow_extra_args(false);
  add_count("--per-gpu", run.cases_per_gpu, 1, most_jobs, "Processes on each device at a time; 1 unless set")
      ->needs(gpus);
  add_globs("--gpu-filter", run.gpu_filters, "The cases that need a device; all unless set")->needs(gpus);
  command.add_option("--timeout", run.timeout, "For each case; 0 for none")
      ->type_name("SECONDS")
      ->capture_default_str();
  add_count("--retries", run.retries, 0, most_attempts, "Try a failed case again so often; a pass makes it flaky");
  add_count("--repeat", run.repeat, 1, most_attempts, "Run each case so often, or until it fails");
  command.add_flag("--no-trace", run.no_trace, "Do not run a crashed or hung case again to find its kernel");
}

Shard parse_shard(const std::string& text) {
  std::string_view rest = text;
  const auto number = parse_integer(take_until(rest, '/'));
  const auto count = parse_integer(rest);
  if (!number || !count || *number < 1 || *number > *count) {
    throw InputError("--shard " + text + ": expected K/N with K from 1 to N, as in 1/4");
  }
  return {.number = *number, .count = *count, .is_stated = true};
}

RunOptions complete_run_options(const Arguments& arguments) {
  RunOptions options = arguments.run;
  if (!(options.timeout >= 0)) throw InputError("--timeout: expected a number of seconds, or 0 for none");
  if (arguments.shard) options.shard = parse_shard(*arguments.shard);
  if (options.jobs == 0) {
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    options.jobs = std::clamp(static_cast<int>(options.gpus.size()) * options.cases_per_gpu, cores, most_jobs);
  }
  return options;
}

int dispatch(int argc, char** argv) {
  Arguments arguments;
  Destinations& destinations = arguments.destinations;
  CLI::App app("Runs C++ tests case by case, names the kernel that crashed, and shows the results.", "assay");
  app.set_version_flag("--version", "assay " ASSAY_VERSION);
  app.require_subcommand(0, 1);

  CLI::App* run = app.add_subcommand("run", "Run GoogleTest, Catch2 and doctest programs, or a CTest build folder");
  add_run_options(*run, arguments);
  add_report_options(*run, arguments);

  CLI::App* import_files = app.add_subcommand("import", "Read logs and reports that other runs left");
  import_files->add_option("files", arguments.inputs, "Result files, bazel-testlogs folders, or - for standard input")
      ->type_name("PATH")
      ->required();
  add_report_options(*import_files, arguments);

  CLI::App* history = app.add_subcommand("history", "List past runs, and the cases that fail, flake or got slower");
  history->add_option("--json", destinations.json, "Write them as JSON; - is standard output")->type_name("FILE");
  add_history_option(*history, arguments);

  CLI::App* serve = app.add_subcommand("serve", "Show the history in a browser");
  serve->add_option("--host", arguments.host, "The address to listen on")->capture_default_str();
  serve->add_option("--port", arguments.port, "0 takes any free port")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  add_history_option(*serve, arguments);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_done : exit_bad_input;
  }
  if (arguments.no_history) destinations.history.clear();
  if (run->parsed()) return run_command(arguments.inputs, complete_run_options(arguments), destinations);
  if (import_files->parsed()) return import_command(arguments.inputs, destinations);
  if (history->parsed()) return history_command(destinations.history, destinations.json);
  if (serve->parsed()) return serve_command(destinations.history, arguments.host, arguments.port);
  std::fputs(app.help().c_str(), stderr);
  return exit_bad_input;
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  try {
    return assay::dispatch(argc, argv);
  } catch (const assay::InputError& error) {
    assay::warn(error.what());
    return assay::exit_bad_input;
  } catch (const std::exception& error) {
    assay::warn(error.what());
    return assay::exit_failed;
  }
}
