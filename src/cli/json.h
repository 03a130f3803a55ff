#pragma once

#include <string>

#include "burnish/benchmark.h"
#include "burnish/checkpoint.h"
#include "cli/terminal.h"
#include "cli/timing.h"

// Everything that the commands write for programs to read, each as one line.
namespace burnish::cli {

/// A row for each setting in a tuned model's recipe.
Rows recipe_rows(const ModelInfo& info);

std::string to_json(const ModelInfo& info);
std::string to_json(const std::vector<VariableInfo>& variables);
std::string to_json(const Benchmark& benchmark, bool trains);

}  // namespace burnish::cli
