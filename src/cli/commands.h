#pragma once

#include <string>
#include <vector>

#include "burnish/benchmark.h"
#include "burnish/check.h"

namespace burnish::cli {

/// What the command line gave. Each command uses the members that its options fill.
struct Arguments {
  std::string model;
  ExecutionOptions execution;
  std::string data, validate, out, log;
  std::vector<std::string> wrt;
  bool json = false;
  bool by_node = false;
  DataOptions feeding;
  TrainOptions training;
  BenchmarkOptions benchmark;
  CheckOptions checking;
};

// Each reports failure by throwing.
void inspect(const Arguments& arguments);
void run(const Arguments& arguments);
void train(const Arguments& arguments);
void eval(const Arguments& arguments);
void grad(const Arguments& arguments);
void bench(const Arguments& arguments);
void check(const Arguments& arguments);

}  // namespace burnish::cli
