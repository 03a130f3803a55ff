#include <fmt/format.h>

#include <cmath>

#include "burnish/benchmark.h"
#include "cli/commands.h"
#include "cli/data_arguments.h"
#include "cli/json.h"
#include "cli/model_arguments.h"
#include "cli/terminal.h"
#include "cli/timing.h"

namespace burnish::cli {
namespace {

struct BenchArguments {
  ModelArguments model;
  DataArguments data;
  BenchmarkOptions benchmark{.on_note = print_note};
  options::Training training;
  bool by_node = false;
  bool json = false;
};

void bench(const BenchArguments& arguments) {
  BenchmarkOptions options = arguments.benchmark;
  options.training = arguments.training.resolved();
  Model model = arguments.model.load(arguments.training.devices);
  options.data = arguments.data.load_if_given();
  const Benchmark result = benchmark(std::move(model), options);
  if (arguments.json) return print("{}", to_json(result, options.train));

  const Spread spread = spread_of(result.step_seconds);
  print("{}, batch {}, {}, {}\n", options.train ? "training step" : "inference", result.batch_size,
        count_text(result.threads, "thread"), count_text(std::ssize(result.step_seconds), "step"));
  print("median {:.3f} ms, min {:.3f} ms, max {:.3f} ms; {} samples/s\n\n", spread.median * 1e3, spread.least * 1e3,
        spread.most * 1e3, count_text(std::llround(static_cast<double>(result.batch_size) / spread.median)));

  double total = 0;
  for (const KernelTime& kernel : result.kernels) total += kernel.seconds;
  print("by kernel, from a second pass: {:.3f} ms a step, summed over threads where they share a batch\n", total * 1e3);
  Rows rows{{"ms", "share", "calls", "kernel", "implementation"}};
  if (arguments.by_node) rows[0].insert(rows[0].end(), {"node", "shapes"});
  for (const KernelTime& kernel : arguments.by_node ? result.kernels : merged_over_nodes(result.kernels)) {
    rows.push_back({fmt::format("{:.3f}", kernel.seconds * 1e3), fmt::format("{:.1f}%", kernel.seconds / total * 100),
                    fmt::format("{:g}", kernel.calls), kernel.kernel, kernel.implementation, kernel.node,
                    kernel.shapes});
  }
  print_table(rows, "rrrllll");
}

}  // namespace

void add_bench(const Command& program) {
  const auto [command, arguments] = add_command(program, bench, "bench", "Time a step, and show where the time goes",
                                                "model.onnx --train --batch-size 64");
  arguments.model.add_to(command);
  arguments.data.add_as_optional_to(command);
  BenchmarkOptions& timing = arguments.benchmark;
  command.add({
      options::flag("train", timing.train, "Time a training step, not inference"),
      options::count("batch-size", "N", timing.batch_size, "Default: 32 to train, 1 to run"),
      options::count("steps", "N", timing.steps, "Default: as many as take two seconds"),
      options::flag("by-node", arguments.by_node, "List each node's kernels apart"),
      json_flag(arguments.json),
  });
  for (options::Option& option :
       options::joined({options::for_training(arguments.training), options::for_augmenting(arguments.data.reading)})) {
    if (option.name == "batch-size" || option.name == "steps") continue;
    if (option.needs.empty()) option.needs = option.name == "target" ? "data" : "train";
    command.add({option});
  }
}

}  // namespace burnish::cli
