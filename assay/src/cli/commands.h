#pragma once

#include <string>
#include <vector>

#include "run/options.h"

namespace assay {

constexpr int exit_done = 0;
constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;

constexpr const char* default_history_path = ".assay/history.db";

/// Where results go. An empty path means nowhere.
struct Destinations {
  std::string json;
  std::string junit;
  std::string html;
  std::string markdown;
  bool no_github = false;
  std::string history = default_history_path;
};

// Each returns the exit status, or throws InputError.
int run_command(const std::vector<std::string>& inputs, RunOptions options, const Destinations& destinations);
int import_command(const std::vector<std::string>& paths, const std::string& encoding,
                   const Destinations& destinations);
int history_command(const std::string& history_path, const std::string& json_path);
int prune_command(const std::string& history_path, std::optional<int> kept_runs, std::optional<double> max_megabytes);
int serve_command(const std::string& history_path, const std::string& host, int port);

}  // namespace assay
