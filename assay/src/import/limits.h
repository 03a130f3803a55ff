#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

// What the readers of XML and JSON both refuse.
namespace assay {

inline void require_few_values(size_t count) {
  constexpr size_t max_values = size_t{1} << 26U;
  if (count > max_values) {
    throw InputError("it holds more than " + std::to_string(max_values) + " values or tags. Split the report.");
  }
}

/// "Suite.Case". A suite's name is stored once and copied for each case, so it must be short.
inline std::string name_in_suite(std::string_view suite, std::string_view name) {
  constexpr size_t longest_suite_name = 4096;
  if (suite.size() > longest_suite_name) {
    throw InputError("the name of the suite '" + std::string(suite.substr(0, 40)) +
                     "...' is longer than 4096 bytes. Shorten it.");
  }
  return std::string(suite) + "." + std::string(name.empty() ? "(outside any case)" : name);
}

}  // namespace assay
