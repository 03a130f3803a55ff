#pragma once

#include <cstdlib>
#include <string>

namespace burnish {

/// Empty if the variable is not set.
inline std::string environment(const char* variable) {
  const char* setting = std::getenv(variable);
  return setting != nullptr ? setting : "";
}

/// True if the variable is set to anything but zero.
inline bool is_switched_on(const char* variable) {
  const std::string setting = environment(variable);
  return !setting.empty() && setting != "0";
}

}  // namespace burnish
