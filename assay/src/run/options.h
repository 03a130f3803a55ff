#pragma once

#include <string>
#include <vector>

namespace assay {

struct Shard {
  int number = 1;  // from 1
  int count = 1;
  bool is_stated = false;
};

struct RunOptions {
  std::vector<std::string> filters;
  std::vector<std::string> exclusions;
  Shard shard;
  bool rerun_failed = false;

  int jobs = 1;
  std::vector<std::string> gpus;
  int cases_per_gpu = 1;
  std::vector<std::string> gpu_filters;
  bool batch = false;

  double timeout = 600;
  int retries = 0;
  int repeat = 1;
  bool no_trace = false;
};

}  // namespace assay
