#pragma once

#include <string>
#include <vector>

namespace burnish::cli {

/// Rejects an output path that cannot be written, or that names one of the command's `other_files`.
/// Each of those may be several, joined by commas as in --data.
/// Given the `suffixes` of what the command can write there, it also rejects that of another well-known format.
void require_output(const std::string& path, const std::vector<std::string>& other_files,
                    const std::vector<std::string>& suffixes = {});

}  // namespace burnish::cli
