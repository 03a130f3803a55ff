#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "history/history.h"
#include "run/options.h"
#include "run/program.h"

namespace assay {

/// Cases of one program that go into one process.
struct Job {
  size_t program = 0;
  std::vector<size_t> tests;
  bool needs_gpu = false;
};

struct Prerequisites {
  std::vector<size_t> after;      // programs that must have finished
  std::vector<size_t> must_pass;  // those among them that set up a fixture
  bool has_dependents = false;
};

struct Plan {
  std::vector<Program> programs;  // with only the selected cases
  std::vector<Prerequisites> prerequisites;
  std::vector<Job> jobs;  // earlier failures first, then the costly, the new and the slow
  std::optional<ResourcePool> resources;

  size_t case_count() const;
};

/// Throws InputError if the filters match nothing, a resource is lacking, or the dependencies form a cycle.
/// `history` may be null.
Plan make_plan(std::vector<Program> programs, const RunOptions& options, History* history);

}  // namespace assay
