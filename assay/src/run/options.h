#pragma once

#include <optional>
#include <string>
#include <vector>

namespace assay {

constexpr int max_jobs = 1024;
constexpr double default_timeout_seconds = 600;

struct Shard {
  int number = 1;  // from 1
  int count = 1;
  bool is_stated = false;
  std::string times_file;
};

struct RunOptions {
  std::string python;  // the interpreter for pytest, if it is wanted
  std::string preset;
  std::string configuration;
  std::string resource_spec_file;

  std::vector<std::string> filters;
  std::vector<std::string> exclusions;
  std::vector<std::string> labels;
  std::vector<std::string> excluded_labels;
  Shard shard;
  bool rerun_failed = false;

  int jobs = 0;  // 0 until it is chosen
  std::vector<std::string> gpus;
  int cases_per_gpu = 1;
  std::vector<std::string> gpu_filters;
  bool batch = false;

  std::optional<double> timeout;
  int retries = 0;
  bool retries_only_timeouts = false;
  int repeat = 1;
  bool stop_on_failure = false;
  bool no_trace = false;
  bool no_bisect = false;
};

}  // namespace assay
