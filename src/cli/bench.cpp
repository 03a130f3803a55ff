#include <fmt/format.h>

#include <cmath>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/text.h"

namespace burnish::cli {

void bench(const Arguments& arguments) {
  BenchmarkOptions options = arguments.benchmark;
  Model model = Model::load(arguments.model, arguments.execution);
  if (!arguments.data.empty()) options.data = Dataset::load(arguments.data);
  const Benchmark result = benchmark(std::move(model), options);
  if (arguments.json) return fmt::print("{}", to_json(result, options.train));

  const Spread spread = spread_of(result.step_seconds);
  fmt::print("{}, batch {}, {}, {}\n", options.train ? "training step" : "inference", result.batch_size,
             count_text(result.threads, "thread"), count_text(std::ssize(result.step_seconds), "step"));
  fmt::print("median {:.3f} ms, min {:.3f} ms, max {:.3f} ms; {} samples/s\n\n", spread.median * 1e3,
             spread.least * 1e3, spread.most * 1e3,
             count_text(std::llround(static_cast<double>(result.batch_size) / spread.median)));

  double total = 0;
  for (const Benchmark::Kernel& kernel : result.kernels) total += kernel.seconds;
  fmt::print("by kernel, from a second pass: {:.3f} ms a step, summed over threads where they share a batch\n",
             total * 1e3);
  std::vector<std::vector<std::string>> rows{{"ms", "share", "calls", "kernel", "implementation"}};
  if (arguments.by_node) rows[0].insert(rows[0].end(), {"node", "shapes"});
  for (const Benchmark::Kernel& kernel : arguments.by_node ? result.kernels : merged_over_nodes(result.kernels)) {
    rows.push_back({fmt::format("{:.3f}", kernel.seconds * 1e3), fmt::format("{:.1f}%", kernel.seconds / total * 100),
                    fmt::format("{:g}", kernel.calls), kernel.kernel, kernel.implementation, kernel.node,
                    kernel.shapes});
  }
  print_table(rows, "rrrllll");
}

}  // namespace burnish::cli
