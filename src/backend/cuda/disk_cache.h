#pragma once

#include <optional>
#include <string>
#include <vector>

// Results that are slow to make, kept between runs. The cache is never needed: what cannot be written is not kept, and
// what is damaged is made again.
namespace burnish::cuda {

/// Sixteen hexadecimal digits.
std::string digest_of(std::string_view text);

std::optional<std::string> recall(const std::string& name);

/// Keeps one file under all of the names.
void remember(const std::vector<std::string>& names, const std::string& contents);

/// Writes source for a person to read, and gives its path, or why there is none.
std::string keep_source(const std::string& name, const std::string& source);

}  // namespace burnish::cuda
