#pragma once

#include <string>
#include <vector>

namespace usage {

/// The candidate that `word` was most likely meant to be. Empty if none is like it.
std::string likeliest(const std::string& word, const std::vector<std::string>& candidates);

/// "a, b or c".
std::string alternatives(const std::vector<std::string>& words);

}  // namespace usage
