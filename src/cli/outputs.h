#pragma once

#include <string>
#include <vector>

namespace burnish::cli {

/// Rejects an output path that cannot be written, or that names one of the command's `other_files`.
void require_output(const std::string& path, const std::vector<std::string>& other_files);

}  // namespace burnish::cli
