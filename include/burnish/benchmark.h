#pragma once

#include "burnish/model.h"

namespace burnish {

struct BenchmarkOptions {
  /// Time a training step, not inference.
  bool train = false;

  /// Zero for the batch that the file fixes; if it is free, 32 to train and 1 to run.
  int64_t batch_size = 0;

  /// How many steps to time, after three that are not. Zero for as many as take two seconds, and at least five.
  int64_t steps = 0;

  /// Unset: random inputs of the declared shapes, and a target to match.
  std::optional<Dataset> data;

  /// As in TrainOptions.
  std::string target;
  std::string loss;
  std::string optimizer;

  /// The other options of the run whose step is timed. Those for its length and its files are ignored.
  TrainOptions training;

  Notes on_note;
};

struct Benchmark {
  int64_t batch_size = 0;
  int threads = 0;

  /// Each step's time, measured with no profiling.
  std::vector<double> step_seconds;

  /// From a second, profiled pass. The slowest first.
  std::vector<KernelTime> kernels;
};

/// Times a step, and then finds where its time goes. It uses the model up, as training changes the weights.
BURNISH_API Benchmark benchmark(Model model, const BenchmarkOptions& options = {});

}  // namespace burnish
