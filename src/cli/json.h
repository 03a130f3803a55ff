#pragma once

#include <string>

#include "burnish/benchmark.h"
#include "burnish/checkpoint.h"
#include "cli/timing.h"

// Everything that the commands write for programs to read, each as one line.
namespace burnish::cli {

std::string to_json(const ModelInfo& info);
std::string to_json(const std::vector<VariableInfo>& variables);
std::string to_json(const Score& score);
std::string to_json(const StepReport& report);
std::string to_json(const Benchmark& benchmark, bool trains);

}  // namespace burnish::cli
