#include "cli/config_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "burnish/error.h"

namespace burnish::cli {
namespace {

std::string without_spaces(const std::string& text) {
  const size_t first = text.find_first_not_of(" \t\r");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

std::string without_comment(const std::string& line, const std::string& place) {
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (quote == 0 && letter == '#') return line.substr(0, i);
    if (quote == '"' && letter == '\\') {
      ++i;
    } else if (letter == '"' || letter == '\'') {
      quote = quote == 0 ? letter : quote == letter ? '\0' : quote;
    }
  }
  if (quote != 0) throw InputError(place + ": a quote is never closed; close it");
  return line;
}

std::string contents_of(const std::string& path) {
  constexpr std::streamsize kLongest = 1 << 20;
  std::error_code ignored;
  std::ifstream file(path);
  if (!file || std::filesystem::is_directory(path, ignored))
    throw InputError(path + ": cannot open it; check the path");
  std::string text;
  for (char letter = 0; file.get(letter); text += letter) {
    if (std::ssize(text) == kLongest)
      throw InputError(path + ": it is longer than 1 MiB, so it is no file of options; check the path");
  }
  return text;
}

bool is_open_list(const ConfigEntry& entry) { return entry.value.starts_with('[') && !entry.value.ends_with(']'); }

}  // namespace

void ConfigEntry::refuse(std::string_view fault) const {
  throw InputError(fmt::format("{}: '{}' {}", place, key, fault));
}

std::vector<ConfigEntry> read_config(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::istringstream file(contents_of(path));
  std::vector<ConfigEntry> entries;
  std::string section, line;
  for (int number = 1; std::getline(file, line); ++number) {
    const std::string place = fmt::format("{}: line {}", path, number);
    if (line.find('\0') != std::string::npos) throw InputError(place + " is not UTF-8 text; save the file as UTF-8");
    line = without_spaces(
        without_comment(line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0), place));
    if (line.empty()) continue;
    if (!entries.empty() && is_open_list(entries.back())) {
      std::string& list = entries.back().value += line;
      if (list.ends_with(",]")) list.erase(list.size() - 2, 1);
    } else if (line.starts_with('[') && line.ends_with(']')) {
      section = without_spaces(line.substr(1, line.size() - 2));
    } else if (const size_t sign = line.find('='); sign != std::string::npos && sign + 1 < line.size()) {
      entries.push_back({place, section, without_spaces(line.substr(0, sign)), without_spaces(line.substr(sign + 1))});
    } else {
      throw InputError(place + " is not of the form key = value; write it as in TOML, such as: batch-size = 64");
    }
  }
  if (!entries.empty() && is_open_list(entries.back()))
    entries.back().refuse("has a list that is never closed; close it");
  std::erase_if(entries, [](const ConfigEntry& entry) { return entry.value == "[]"; });
  return entries;
}

}  // namespace burnish::cli
