#pragma once

#include <regex.h>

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

}  // namespace assay
