#pragma once

#include <string>

namespace burnish::cli {

/// As `fetch_model`, with its progress on standard error: a bar on a terminal, and otherwise a line for each file.
std::string fetch_with_progress(const std::string& name);

}  // namespace burnish::cli
