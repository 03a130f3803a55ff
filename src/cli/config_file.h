#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace burnish::cli {

/// One `key = value` of a file of options.
struct ConfigEntry {
  std::string place;    // "run.toml: line 3"
  std::string section;  // empty before the first heading
  std::string key;
  std::string value;  // as written, on one line, and without its comment

  /// Throws an InputError. `fault` follows the place and the key.
  [[noreturn]] void refuse(std::string_view fault) const;
};

/// Splits a TOML file into entries. CLI11 parses their values, but does not tell which line an entry is on.
std::vector<ConfigEntry> read_config(const std::string& path);

}  // namespace burnish::cli
