#pragma once

#include <cstddef>
#include <string_view>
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
};

struct Plan {
  std::vector<Program> programs;  // with only the selected cases
  std::vector<Prerequisites> prerequisites;
  std::vector<Job> jobs;  // earlier failures first, then the new and the slow

  size_t case_count() const;
};

/// From 1. It depends on the name alone, so machines agree, and a new case moves no other.
int shard_of(std::string_view name, int shard_count);

/// Throws InputError if the filters match nothing or the dependencies form a circle. `history` may be null.
Plan make_plan(std::vector<Program> programs, const RunOptions& options, History* history);

}  // namespace assay
