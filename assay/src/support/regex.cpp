#include "support/regex.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace assay {
namespace {

/// In CMake's expressions braces are ordinary, and a backslash makes any character ordinary.
std::string to_posix(std::string_view pattern) {
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '[') {
      const size_t end = std::min(pattern.find(']', i + (pattern.substr(i + 1, 1) == "^" ? 3 : 2)), pattern.size() - 1);
      result += pattern.substr(i, end - i + 1);
      i = end;
      continue;
    }
    const bool escaped = pattern[i] == '\\' && i + 1 < pattern.size();
    const char c = pattern[escaped ? ++i : i];
    if (c == '{' || c == '}' || (escaped && std::string_view("^$.[]()|*+?\\").find(c) != std::string_view::npos)) {
      result += '\\';
    }
    result += c;
  }
  return result;
}

}  // namespace

Regex::Regex(const std::string& pattern) {
  if (const int error = regcomp(&compiled_, pattern.c_str(), REG_EXTENDED)) {
    std::array<char, 128> reason{};
    regerror(error, &compiled_, reason.data(), reason.size());
    throw InputError("'" + pattern + "' is no regular expression: " + reason.data());
  }
}

Regex::~Regex() { regfree(&compiled_); }

bool Regex::execute(std::string_view text, std::vector<regmatch_t>& matches, size_t wanted) const {
  // The sanitizers' regexec wants a terminator even with REG_STARTEND, which is here for text that holds NUL bytes.
  const std::string terminated(text);
  matches.resize(wanted + 1);
  matches[0] = {.rm_so = 0, .rm_eo = static_cast<regoff_t>(text.size())};
  return regexec(&compiled_, terminated.c_str(), wanted, matches.data(), REG_STARTEND) == 0;
}

bool Regex::found_in(std::string_view text) const {
  std::vector<regmatch_t> matches;
  return execute(text, matches, 0);
}

std::optional<std::vector<std::string_view>> Regex::search(std::string_view text) const {
  std::vector<regmatch_t> matches;
  std::vector<std::string_view> groups(compiled_.re_nsub + 1);
  if (!execute(text, matches, groups.size())) return std::nullopt;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (matches[i].rm_so >= 0) groups[i] = text.substr(matches[i].rm_so, matches[i].rm_eo - matches[i].rm_so);
  }
  return groups;
}

CMakeExpressions::CMakeExpressions(const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) compiled_.emplace_back(to_posix(pattern));
}

bool CMakeExpressions::any_found_in(std::string_view text) const {
  return std::ranges::any_of(compiled_, [&](const Regex& regex) { return regex.found_in(text); });
}

bool CMakeExpressions::each_found_in_one_of(const std::vector<std::string>& texts) const {
  return std::ranges::all_of(compiled_, [&](const Regex& regex) {
    return std::ranges::any_of(texts, [&](const std::string& text) { return regex.found_in(text); });
  });
}

}  // namespace assay
