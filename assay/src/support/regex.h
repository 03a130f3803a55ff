#pragma once

#include <regex.h>

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

/// A POSIX extended expression. std::regex recurses per character and overflows the stack on long test output.
class Regex {
 public:
  explicit Regex(const std::string& pattern);
  ~Regex();
  Regex(const Regex&) = delete;
  Regex& operator=(const Regex&) = delete;

  bool found_in(std::string_view text) const;

  /// The first match and then its groups, as views into `text`.
  std::optional<std::vector<std::string_view>> search(std::string_view text) const;

 private:
  bool execute(std::string_view text, std::vector<regmatch_t>& matches, size_t wanted) const;

  regex_t compiled_{};
};

/// Regular expressions in CMake's dialect. Throws InputError for a malformed one.
class CMakeExpressions {
 public:
  explicit CMakeExpressions(const std::vector<std::string>& patterns);

  bool empty() const { return compiled_.empty(); }
  bool any_found_in(std::string_view text) const;
  bool each_found_in_one_of(const std::vector<std::string>& texts) const;

 private:
  std::list<Regex> compiled_;
};

}  // namespace assay
