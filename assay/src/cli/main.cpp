#include <sched.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "cli/publisher.h"
#include "support/error.h"
#include "support/text.h"
#include "usage/program.h"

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

CLI::Option* add_count(CLI::App& command, const char* name, int& count, int least, int most, const char* help) {
  CLI::Option* option = command.add_option(name, count, help)->type_name("N");
  return option->each([=](const std::string& text) {
    const auto number = parse_integer(text);
    if (number && *number >= least && *number <= most) return;
    throw InputError(option->get_name() + " cannot be '" + text + "'; it takes a whole number from " +
                     std::to_string(least) + " to " + std::to_string(most));
  });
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
  add_history_option(command, arguments);
  command.add_flag("--no-history", arguments.no_history, "Neither read nor write the history")->excludes("--history");
}

void add_run_options(CLI::App& command, Arguments& arguments) {
  RunOptions& run = arguments.run;
  const auto add_globs = [&](const char* name, std::vector<std::string>& globs, const char* help) {
    return command.add_option(name, globs, help)->type_name("GLOB")->allow_extra_args(false);
  };
  command.add_option("PATH", arguments.inputs, "Test programs and CMake build folders")->required();
  add_globs("--filter", run.filters, "Run only cases whose name matches; may be repeated");
  add_globs("--exclude", run.exclusions, "Leave out cases whose name matches; may be repeated");
  command.add_option("--shard", arguments.shard, "Run the Kth of N parts, counting from 1")->type_name("K/N");
  command.add_flag("--rerun-failed", run.rerun_failed, "Run only cases that failed when they last ran");
  add_count(command, "-j,--jobs", run.jobs, 1, most_jobs, "Processes at a time. Default: one per core");
  command.add_flag("--batch", run.batch, "Let cases share a process, and take a fresh one after a failure");
  auto* gpus = command.add_option("--gpus", run.gpus, "Give each process one of these devices, as in 0,1");
  gpus->type_name("LIST")->delimiter(',')->allow_extra_args(false);
  add_count(command, "--per-gpu", run.cases_per_gpu, 1, most_jobs, "Processes on each device at a time. Default: 1")
      ->needs(gpus);
  add_globs("--gpu-filter", run.gpu_filters, "The cases that need a device. Default: all")->needs(gpus);
  command.add_option("--timeout", run.timeout, "For each case; 0 for none")
      ->type_name("SECONDS")
      ->each([](const std::string& text) {
        if (parse_number(text).value_or(-1) < 0)
          throw InputError("--timeout cannot be '" + text + "'; it takes a number of seconds, or 0 for none");
      })
      ->capture_default_str();
  add_count(command, "--retries", run.retries, 0, most_attempts,
            "Try a failed case again so often; a pass makes it flaky");
  add_count(command, "--repeat", run.repeat, 1, most_attempts, "Run each case so often, or until it fails");
  command.add_flag("--no-trace", run.no_trace, "Do not run a crashed or hung case again to find its kernel");
}

Shard parse_shard(const std::string& text) {
  std::string_view rest = text;
  const auto number = parse_integer(take_until(rest, '/'));
  const auto count = parse_integer(rest);
  if (!number || !count || *number < 1 || *number > *count) {
    throw InputError("--shard cannot be '" + text + "'; it takes K/N with K from 1 to N, as in 1/4");
  }
  return {.number = *number, .count = *count, .is_stated = true};
}

RunOptions complete_run_options(const Arguments& arguments) {
  RunOptions options = arguments.run;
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
  CLI::App app("Runs C++ tests case by case, names the kernel that crashed, and shows the results", "assay");
  app.footer("assay run build --html report.html");
  app.set_version_flag("--version", "assay " ASSAY_VERSION, "Print the version");

  CLI::App& run = usage::add_command(app, "run", "Run GoogleTest, Catch2 and doctest programs, or a CTest build folder",
                                     "build --filter 'Conv.*' --html report.html");
  add_run_options(run, arguments);
  add_report_options(run, arguments);

  CLI::App& import_files =
      usage::add_command(app, "import", "Read logs and reports that other runs left", "ci.log --html report.html");
  import_files.add_option("FILE", arguments.inputs, "Result files, bazel-testlogs folders, or - for standard input")
      ->required();
  add_report_options(import_files, arguments);

  CLI::App& history = usage::add_command(app, "history", "List past runs, and the cases that fail, flake or got slower",
                                         "--json trends.json");
  history.add_option("--json", destinations.json, "Write them as JSON; - is standard output")->type_name("FILE");
  add_history_option(history, arguments);

  CLI::App& serve = usage::add_command(app, "serve", "Show the history in a browser", "--port 0");
  serve.add_option("--host", arguments.host, "The address to listen on")->type_name("ADDRESS")->capture_default_str();
  add_count(serve, "--port", arguments.port, 0, 65535, "0 takes any free port")->capture_default_str();
  add_history_option(serve, arguments);

  usage::add_completion(app);
  if (!usage::parse(app, argc, argv)) return exit_done;
  if (arguments.no_history) destinations.history.clear();
  if (run.parsed()) return run_command(arguments.inputs, complete_run_options(arguments), destinations);
  if (import_files.parsed()) return import_command(arguments.inputs, destinations);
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
