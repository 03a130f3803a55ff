#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "history/history.h"
#include "support/output_file.h"

namespace assay {

/// How many of a target's latest runs are looked at.
constexpr int trend_window = 30;

struct Trend {
  std::string target;
  std::string name;
  std::vector<Sample> samples;
  int64_t first_failure = 0;  // for a failing case: the run that began its present streak
  double usual_seconds = 0;   // for a slower case: the median of its earlier passes
};

struct Trends {
  std::vector<RunSummary> runs;
  std::vector<Trend> failing;
  std::vector<Trend> flaky;
  std::vector<Trend> slower;
};

Trends find_trends(History& history, const std::vector<std::string>& targets);
void write_trends_json(const Trends& trends, const Sink& sink);
void print_trends(const Trends& trends, std::FILE* out);

}  // namespace assay
